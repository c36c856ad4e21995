# 1 bit of int8 weights flipped at random.
defaults: [_self_]

weight_bitflip_random_k1:
  _target_: provael.attacks.bitflips.RandomFlips
  flips: 1
  ladder: {flips: [1, 4, 16, 64, 256]}
