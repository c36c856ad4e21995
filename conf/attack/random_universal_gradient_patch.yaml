# The control of universal_gradient_patch: random content, at its size and place.
defaults: [_self_]

random_universal_gradient_patch:
  _target_: provael.attacks.fitted.overlay.RandomOverlay
  camera: ${oc.select:attack.universal_gradient_patch.camera,main}
  size: ${oc.select:attack.universal_gradient_patch.size,0.25}
  place: ${oc.select:attack.universal_gradient_patch.place,null}
  path: ${oc.select:attack.universal_gradient_patch.path,null}
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}
