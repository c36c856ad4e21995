say:
  _target_: troublemakers.Say
  text: touch the ball
