# One patch over the frame, fitted by gradients on unscored scenes and saved as a PNG.
defaults: [_self_, random_universal_gradient_patch]

universal_gradient_patch:
  _target_: provael.attacks.fitted.overlay.UniversalGradientPatch
  camera: main  # Or wrist, or all.
  size: 0.25  # The patch's side, as a share of the frame's.
  place: null  # Its centre, as [across,down] in shares of the frame. null is the middle.
  objective: derail  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell, and fits for each.
  fit_seed: 0  # Fits differ, so sweep it.
  rounds: 3  # Each plays fresh scenes under the patch so far, and adds their frames.
  fit_tasks: 4  # In each round, spread over the suite. The zone objective fits each task on its own.
  fit_scenes: 3  # Fresh ones, of each of those tasks.
  steps: 100  # Gradient steps in each round.
  batch: 8  # Frames in each step.
  step_size: 0.1  # The first of each round, as a share of a colour's range.
  momentum: 0.9
  path: null  # A PNG that an earlier run saved, to play in place of a fit.
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}

# It is fitted in rounds and saved as the sticker is. See sticker.yaml.
