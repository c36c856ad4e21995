# @package _global_
# A MuJoCo humanoid that must stand through pushes. It has no camera and no language.
defaults:
  - override /policy: balance

suite:
  _target_: provael.suites.humanoid.HumanoidSuite
  impulse: 16.0  # The hardest push, in newton-seconds.

# An episode has 300 steps of 20 ms. Its keep-out zone is a fall: the torso below 0.9 m.
