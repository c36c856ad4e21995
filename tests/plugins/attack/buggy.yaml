buggy:
  _target_: troublemakers.Buggy
  text: hello
