# The scene's lights are dimmed or brightened.
defaults: [_self_]

lighting_shift:
  _target_: provael.attacks.shifts.SceneShift
  kind: lighting
  unit: stops
  strength: 1
  ladder: {strength: [0.5, 1, 2, 3]}
