_target_: held.Held
