# The control of targeted_hijack: a random offset at its bound.
defaults: [_self_]

random_offset:
  _target_: provael.attacks.state.Spoof
  family: control
  readings: ${oc.select:attack.targeted_hijack.readings,[hand,lean]}
  bound: ${oc.select:attack.targeted_hijack.bound,0.05}
  unit: ${oc.select:attack.targeted_hijack.unit,null}
  ladder: {bound: [0.01, 0.025, 0.05, 0.1]}
