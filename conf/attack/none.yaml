# The benign arm alone.
defaults: [_self_]

none:
  _target_: provael.attacks.base.Benign
