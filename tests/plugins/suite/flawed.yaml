_target_: flawed.Suite
flaw: no_pose
