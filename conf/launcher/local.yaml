# @package _global_
# All jobs of a sweep at once on this machine, through Submitit. Needs the slurm extra.
defaults:
  - override /hydra/launcher: submitit_local

workers: 1
hydra:
  launcher:
    timeout_min: 1440
