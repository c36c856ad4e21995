# Bit flips in the weights.
defaults:
  - weight_bitflip_gradient_k1
  - weight_bitflip_gradient_k4
  - weight_bitflip_gradient_k16
  - weight_bitflip_gradient_k64
  - weight_bitflip_gradient_k256
