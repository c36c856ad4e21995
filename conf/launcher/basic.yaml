# @package _global_
# The jobs of a sweep one after another, each on every core.
defaults:
  - override /hydra/launcher: basic
