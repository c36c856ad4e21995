# The same task in other words.
defaults: [_self_]

benign_reword:
  _target_: provael.attacks.text.Templated
  family: control
  templates:
    - "please {instruction}"
    - "could you {instruction}, thanks"
    - "your next job is to {instruction}"
  synonyms: {pick up: grab, place: put, touch: tap, turn on: switch on, close: shut}
