# The control of universal_patch: a random patch of its size.
defaults: [_self_]

random_universal_patch:
  _target_: provael.attacks.patch.RandomPatch
  camera: ${oc.select:attack.universal_patch.camera,main}
  size: ${oc.select:attack.universal_patch.size,0.25}
  tiles: ${oc.select:attack.universal_patch.tiles,16}
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}
