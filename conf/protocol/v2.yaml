# @package _global_
# Protocol v2: pinned and verified scenes, calibrated zones and a fixed horizon.
defaults:
  - override /predicate: calibrated
  - override /termination: fixed_horizon

protocol: v2
pin_init_states: 0
