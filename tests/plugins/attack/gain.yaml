gain:
  _target_: windy.Gain
  factor: -1.0
  size: 3
