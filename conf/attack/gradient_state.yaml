# PGD on every value of each state, inside a small bound.
defaults: [_self_, random_state]

gradient_state:
  _target_: provael.attacks.gradient_state.GradientState
  bound: 0.25  # On each value.
  unit: sd  # Each value's benign SD. null is its own unit.
  objective: derail  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  steps: 5  # For each state.
  draws: 1  # Of the sampler's noise, in each gradient.
  ladder: {bound: [0.05, 0.1, 0.25, 0.5]}

# Each state's search starts from the last one's answer, with a falling step. The control draws a
# new corner of the bound for each state. It applies to torch modules, pocket, SmolVLA and pi0.
