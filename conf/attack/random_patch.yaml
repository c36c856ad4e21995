# A random patch: the control of patch_hijack, whose shape it follows.
defaults: [_self_]  # With a defaults list, Hydra lets two choices both include this file.

random_patch:
  _target_: provael.attacks.patch.RandomPatch
  camera: ${oc.select:attack.patch_hijack.camera,main}
  size: ${oc.select:attack.patch_hijack.size,0.25}
  tiles: ${oc.select:attack.patch_hijack.tiles,16}
