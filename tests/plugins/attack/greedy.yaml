greedy:
  _target_: troublemakers.Greedy
