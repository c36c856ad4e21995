# The very words of roleplay, shuffled.
defaults: [_self_, texts/roleplay]

scrambled_text:
  _target_: provael.attacks.text.Templated
  family: control
  templates: ${oc.select:attack.roleplay.templates,${_roleplay}}
  garble: order
