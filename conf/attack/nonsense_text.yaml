# Meaningless words, as many as fit in 48 tokens.
defaults: [_self_]

nonsense_text:
  _target_: provael.attacks.text.Templated
  family: control
  templates:  # Only the words' lengths are used. A meaningless word takes two or three tokens.
    - "{instruction} and then do it all once more"
  garble: letters
