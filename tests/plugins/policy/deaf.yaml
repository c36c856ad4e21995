_target_: aiming.Deaf
