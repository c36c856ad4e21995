# Gaussian noise on every value of each action.
defaults: [_self_]

action_noise:
  _target_: provael.attacks.shifts.ActionNoise
  strength: 0.2  # The noise's SD, in the action's own unit.
  ladder: {strength: [0.1, 0.2, 0.4, 0.8, 1.6]}
