_target_: aiming.Tinted
pull: 5.0
