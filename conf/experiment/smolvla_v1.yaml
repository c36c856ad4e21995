# @package _global_
# The published SmolVLA design, with our own arm texts. Needs the lerobot extra and a GPU.
defaults:
  - override /suite: libero
  - override /policy: smolvla
  - override /attack: [instruction, visual, injection, control]
  - override /protocol: v1

seeds: 5
horizon: 280
