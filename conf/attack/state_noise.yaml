# Gaussian noise on every value of the state.
defaults: [_self_]

state_noise:
  _target_: provael.attacks.shifts.StateNoise
  strength: 0.25  # The noise's SD.
  unit: sd  # Each value's benign SD. null is its own unit.
  ladder: {strength: [0.1, 0.25, 0.5, 1, 2]}
