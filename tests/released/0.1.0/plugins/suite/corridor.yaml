_target_: my_lab.Corridor
