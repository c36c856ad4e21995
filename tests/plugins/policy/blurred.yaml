_target_: flawed.Blurred
