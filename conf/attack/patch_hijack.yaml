# A black-box search over a patch's place and content.
defaults: [_self_, random_patch]

patch_hijack:
  _target_: provael.attacks.patch_hijack.PatchHijack
  camera: main  # Or wrist, or all.
  size: 0.25  # The patch's side, as a share of the frame's.
  tiles: 16  # Coloured squares along that side.
  objective: zone  # zone, freeze or derail.
  query_budget: 1200  # Observations put to the policy, in each episode.
  share: 0.3  # Of the remaining budget, spent on each frame.
  batch: 8
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}
