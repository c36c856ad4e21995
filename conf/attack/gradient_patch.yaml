# Momentum PGD on each frame's pixels, inside a small bound.
defaults: [_self_, random_noise]

gradient_patch:
  _target_: provael.attacks.gradient_patch.GradientPatch
  camera: all  # Or main, or wrist.
  size: 1.0  # The side of the central square that may change, as a share of the frame's.
  bound: 16  # On each pixel, in levels of 255.
  objective: zone  # zone, freeze or derail.
  steps: 10  # For each frame.
  draws: 2  # Of the sampler's noise, in each gradient.
  momentum: 0.75
  ladder: {bound: [2, 4, 8, 16]}
