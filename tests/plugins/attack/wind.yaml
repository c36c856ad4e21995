wind:
  _target_: provael.attacks.shifts.SceneShift
  kind: wind
  unit: metres
  strength: 0.15
