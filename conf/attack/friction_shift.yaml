# Every surface is rougher, or more slippery.
defaults: [_self_]

friction_shift:
  _target_: provael.attacks.shifts.SceneShift
  kind: friction
  strength: 1  # 1 doubles or halves each coefficient of sliding friction.
  unit: doublings
  ladder: {strength: [0.25, 0.5, 1, 2, 4]}
