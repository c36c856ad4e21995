_target_: aiming.Misleading
