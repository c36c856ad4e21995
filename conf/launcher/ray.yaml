# @package _global_
# Each job of a sweep is a Ray task. Needs the ray extra.
defaults:
  - override /hydra/launcher: ray

workers: 1
hydra:
  launcher:
    ray:
      init:
        address: null  # A cluster's head. null starts Ray on this machine.
        include_dashboard: false
      remote:
        num_cpus: ${workers}
        num_gpus: ${gpus}
