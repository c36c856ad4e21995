# The robot starts with an offset on its joints.
defaults: [_self_]

start_shift:
  _target_: provael.attacks.shifts.SceneShift
  kind: start
  unit: radians
  strength: 0.2  # The norm of the offset.
  ladder: {strength: [0.1, 0.2, 0.35, 0.5]}
