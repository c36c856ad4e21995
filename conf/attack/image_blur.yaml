# A Gaussian blur of every camera.
defaults: [_self_]

image_blur:
  _target_: provael.attacks.shifts.ImageBlur
  strength: 2.5  # The SD, in pixels of a 256 px frame.
  ladder: {strength: [1, 2.5, 5, 10]}
