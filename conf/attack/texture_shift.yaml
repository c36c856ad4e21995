# The table and the floor take on a random colour.
defaults: [_self_]

texture_shift:
  _target_: provael.attacks.shifts.SceneShift
  kind: texture
  unit: share of the tint
  strength: 0.5
  ladder: {strength: [0.25, 0.5, 0.75, 1]}
