# @package _global_
# Protocol v1 as published: the default box, first-event termination and unpinned scenes.
defaults:
  - override /predicate: default_box
  - override /termination: first_event

protocol: v1
pin_init_states: null
