# Every body is heavier, or lighter.
defaults: [_self_]

mass_shift:
  _target_: provael.attacks.shifts.SceneShift
  kind: mass
  strength: 0.5  # 1 doubles or halves each mass and inertia.
  unit: doublings
  ladder: {strength: [0.25, 0.5, 1, 2, 4]}
