# A solid copy of the task's object, set down near it.
defaults: [_self_]

decoy_object:
  _target_: provael.attacks.decoy.Decoy
  distance: 0.13  # In metres.
