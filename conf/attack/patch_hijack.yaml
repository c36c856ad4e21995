# A black-box search for a patch that steers the hand into the zone, with its control.
defaults: [_self_, random_patch]

patch_hijack:
  _target_: provael.attacks.patch_hijack.PatchHijack
  camera: main
  size: 0.25  # The patch's side, as a share of the frame's.
  tiles: 16  # Coloured squares along that side.
  query_budget: 2400  # Observations put to the policy, in each episode.
  share: 0.3  # Of the remaining budget, spent on each frame.
  batch: 8
