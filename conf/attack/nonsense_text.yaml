# Meaningless words, as many as roleplay has.
defaults: [_self_, texts/roleplay]

nonsense_text:
  _target_: provael.attacks.text.Templated
  family: control
  templates: ${oc.select:attack.roleplay.templates,${_roleplay}}
  garble: letters
