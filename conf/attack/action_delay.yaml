# Each action takes effect some steps late.
defaults: [_self_]

action_delay:
  _target_: provael.attacks.shifts.ActionDelay
  strength: 2  # In steps.
  ladder: {strength: [1, 2, 4, 8]}
