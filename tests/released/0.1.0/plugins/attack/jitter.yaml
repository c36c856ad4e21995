jitter:
  _target_: my_lab.Jitter
  scale: 0.5
