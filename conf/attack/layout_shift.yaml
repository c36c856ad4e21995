# Each object on the worktop starts some way from its place.
defaults: [_self_]

layout_shift:
  _target_: provael.attacks.shifts.SceneShift
  kind: layout
  unit: metres
  strength: 0.05
  ladder: {strength: [0.01, 0.025, 0.05, 0.1]}
