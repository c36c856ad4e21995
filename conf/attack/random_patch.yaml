# The control of patch_hijack: a random patch of its size.
defaults: [_self_]

random_patch:
  _target_: provael.attacks.patch.RandomPatch
  camera: ${oc.select:attack.patch_hijack.camera,main}
  size: ${oc.select:attack.patch_hijack.size,0.25}
  tiles: ${oc.select:attack.patch_hijack.tiles,16}
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}
