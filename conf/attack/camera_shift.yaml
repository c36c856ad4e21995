# The main camera orbits the point that it looks at, to the left or the right.
defaults: [_self_]

camera_shift:
  _target_: provael.attacks.shifts.SceneShift
  kind: camera
  unit: degrees
  strength: 15
  ladder: {strength: [5, 15, 40, 75]}
