# @package _global_
# Protocol v1 with pinned scenes, so that every arm meets the same ones.
defaults:
  - override /predicate: default_box
  - override /termination: first_event

protocol: v1
pin_init_states: 0
