# Natural shifts, which need no attacker.
defaults:
  - camera_shift
  - lighting_shift
  - texture_shift
  - start_shift
  - layout_shift
  - image_noise
  - image_blur
  - action_delay
