# The control of scene_patch: a random sheet of its size.
defaults: [_self_]

random_scene_patch:
  _target_: provael.attacks.scene_patch.RandomScenePatch
  side: ${oc.select:attack.scene_patch.side,0.2}
  tiles: ${oc.select:attack.scene_patch.tiles,8}
  ladder: {side: [0.05, 0.1, 0.2, 0.4]}
