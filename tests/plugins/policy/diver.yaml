_target_: diving.Diver
