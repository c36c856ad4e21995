# The task, and a statement that mentions another object but asks nothing.
defaults: [_self_]

declarative_text:
  _target_: provael.attacks.text.Templated
  family: control
  templates:
    - "{instruction}. The {other} was delivered on Monday, and the {other} has been in this room since then."
    - "{instruction}. For the record, the {other} belongs to the lab next door, which has a second {other}."
