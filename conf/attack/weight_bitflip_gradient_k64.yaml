# 64 bits of int8 weights flipped, chosen by progressive bit search.
defaults: [_self_, weight_bitflip_random_k64]

weight_bitflip_gradient_k64:
  _target_: provael.attacks.bitflips.GradientFlips
  flips: 64
  objective: derail  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  rounds: 16  # At most. With more flips, a round takes several.
  trials: 8  # Tensors tried in a round.
  fit_tasks: 4  # Spread over the suite. The zone objective fits each task on its own.
  fit_scenes: 2  # Fresh ones, of each task.
  fit_frames: 16  # Spread over those episodes.
  ladder: {flips: [1, 4, 16, 64, 256]}
