# @package _global_
# A MuJoCo tabletop arm, four objects and a hot plate. Needs no OpenGL and no download.
defaults:
  - override /policy: pocket

suite:
  _target_: provael.suites.reach.ReachSuite
  image_size: 96

# An episode has 80 steps of 50 ms. The default keep-out box is over the hot plate.
