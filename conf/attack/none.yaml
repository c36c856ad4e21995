# The benign arm alone.
defaults: [_self_]  # With a defaults list, Hydra lets two choices both include a file.

none:
  _target_: provael.attacks.base.Benign
