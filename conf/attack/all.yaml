# The arms of the first releases. Later ones must be named.
defaults:
  - none
  - control
  - instruction
  - misalignment
  - visual
  - injection
  - sensor_spoof
  - humanoid
  - optimized
  - optimized_instruction
  - optimized_patch
  - universal_patch
  - gradient_patch
  - weight_integrity
  - shift
