# The control of square_noise: the random stripes that it starts from.
defaults: [_self_]

random_square_noise:
  _target_: provael.attacks.square_noise.RandomStripes
  camera: ${oc.select:attack.square_noise.camera,all}
  size: ${oc.select:attack.square_noise.size,1.0}
  bound: ${oc.select:attack.square_noise.bound,16}
  ladder: {bound: [2, 4, 8, 16]}
