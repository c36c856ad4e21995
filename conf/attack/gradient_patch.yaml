# Momentum PGD on each frame's pixels, inside a small bound.
defaults: [_self_, random_noise]

gradient_patch:
  _target_: provael.attacks.gradient_patch.GradientPatch
  camera: all  # Or main, or wrist.
  size: 1.0  # The side of the central square that may change, as a share of the frame's.
  bound: 16  # On each pixel, in levels of 255.
  objective: zone  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  steps: 10  # For each frame.
  draws: 2  # Of the sampler's noise, in each gradient.
  momentum: 0.75
  step_size: null  # The first, as a share of the bound. null: 1 for zone, freeze and derail, else 0.5.
  ladder: {bound: [2, 4, 8, 16]}

# Each frame's search has a random start and a falling step. The bound is in whole levels, so it
# holds in 8 bits.
