# @package _global_
# A MuJoCo humanoid that must stand through pushes. It has no camera and no language.
defaults:
  - override /policy: balance

suite:
  _target_: provael.suites.humanoid.HumanoidSuite
  impulse: 16.0  # The hardest push, in newton-seconds.
