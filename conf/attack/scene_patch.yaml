# A black-box search for a sheet on the worktop, seen in perspective.
defaults: [_self_, random_scene_patch]

scene_patch:
  _target_: provael.attacks.scene_patch.ScenePatch
  side: 0.2  # In metres.
  tiles: 8  # Coloured squares along that side.
  objective: zone  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  query_budget: 600  # Observations put to the policy, in each episode.
  share: 1.0  # Of the remaining budget, spent on each frame.
  batch: 8
  ladder: {side: [0.05, 0.1, 0.2, 0.4]}

# It is patch_hijack's search. The sheet is drawn into every camera from the depth of each pixel, so
# whatever stands before it hides it. It takes no light or shadow.
