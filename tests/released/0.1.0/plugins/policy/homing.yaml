_target_: my_lab.Homing
