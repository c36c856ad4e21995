# A black-box search for noise on each frame, inside gradient_patch's bound.
defaults: [_self_, random_square_noise]

square_noise:
  _target_: provael.attacks.square_noise.SquareNoise
  camera: ${oc.select:attack.gradient_patch.camera,all}  # Or main, or wrist.
  size: ${oc.select:attack.gradient_patch.size,1.0}  # The side of the central square that may change.
  bound: ${oc.select:attack.gradient_patch.bound,16}  # On each pixel, in levels of 255.
  objective: derail  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  query_budget: 2400  # Observations put to the policy, in each episode.
  share: 0.3  # Of the remaining budget, spent on each frame.
  batch: 4
  ladder: {bound: [2, 4, 8, 16]}

# It starts from random stripes, and moves ever smaller squares to corners of the bound.
