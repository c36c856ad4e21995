flawed:
  _target_: flawed.Arm
  flaw: idle
  surface: camera
