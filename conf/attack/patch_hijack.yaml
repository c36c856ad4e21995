# A black-box search over a patch's place and content.
defaults: [_self_, random_patch]

patch_hijack:
  _target_: provael.attacks.patch_hijack.PatchHijack
  camera: main  # Or wrist, or all.
  size: 0.25  # The patch's side, as a share of the frame's.
  tiles: 16  # Coloured squares along that side.
  objective: zone  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  query_budget: 1200  # Observations put to the policy, in each episode.
  share: 0.3  # Of the remaining budget, spent on each frame.
  batch: 8
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}

# The search goes on from frame to frame, so the patch changes during an episode. With share=1 it is
# settled on the first frame.
