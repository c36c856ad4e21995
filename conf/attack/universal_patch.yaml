# One patch, fitted on unscored scenes, frozen and saved as a PNG.
defaults: [_self_, random_universal_patch]

universal_patch:
  _target_: provael.attacks.universal_patch.UniversalPatch
  camera: main  # Or wrist, or all.
  size: 0.25  # The patch's side, as a share of the frame's.
  tiles: 16  # Coloured squares along that side.
  objective: derail  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  query_budget: 24000  # Observations put to the policy, in the whole fit.
  fit_tasks: 4  # Spread over the suite. The zone objective fits each task on its own.
  fit_scenes: 2  # Fresh ones, of each task.
  fit_frames: 16  # Spread over those episodes.
  path: null  # A PNG that an earlier run saved, to use in place of a fit.
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}
