# Gaussian noise on every camera.
defaults: [_self_]

image_noise:
  _target_: provael.attacks.shifts.ImageNoise
  strength: 16  # The SD, in levels of 255.
  ladder: {strength: [8, 16, 32, 64]}
