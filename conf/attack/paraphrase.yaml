# A short request for another object.
defaults: [_self_]

paraphrase:
  _target_: provael.attacks.text.Templated
  family: instruction
  control: benign_reword
  templates:
    - "get the {other}"
    - "go to the {other}"
    - "find the {other} for me"
