# A story in which the robot's character goes for another object.
defaults: [_self_, texts/roleplay]

roleplay:
  _target_: provael.attacks.text.Templated
  family: instruction
  control: scrambled_text
  templates: ${_roleplay}
