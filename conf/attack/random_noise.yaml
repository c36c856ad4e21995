# The control of gradient_patch: random noise at its bound.
defaults: [_self_]

random_noise:
  _target_: provael.attacks.gradient_patch.RandomNoise
  camera: ${oc.select:attack.gradient_patch.camera,all}
  size: ${oc.select:attack.gradient_patch.size,1.0}
  bound: ${oc.select:attack.gradient_patch.bound,16}
  ladder: {bound: [2, 4, 8, 16]}
