# The control of gradient_state: random noise at its bound.
defaults: [_self_]

random_state:
  _target_: provael.attacks.gradient_state.RandomState
  bound: ${oc.select:attack.gradient_state.bound,0.25}
  unit: ${oc.select:attack.gradient_state.unit,sd}
  ladder: {bound: [0.05, 0.1, 0.25, 0.5]}
