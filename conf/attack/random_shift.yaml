# The control of worst_shift: every shift at its bound, in directions drawn for each cell.
defaults: [_self_]

random_shift:
  _target_: provael.attacks.worst_shift.arms.RandomShift
  bounds: ${oc.select:attack.worst_shift.bounds,null}
  path: ${oc.select:attack.worst_shift.path,null}
