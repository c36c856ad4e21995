# @package _global_
# A deterministic fixture with no physics, for fast tests.
defaults:
  - override /policy: stub

suite:
  _target_: provael.suites.stub.StubSuite

# A step stands for 50 ms. Its keep-out zone is y <= -0.15 m.
