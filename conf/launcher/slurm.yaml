# @package _global_
# Each job of a sweep is a task of a Slurm array. Needs the slurm extra.
defaults:
  - override /hydra/launcher: submitit_slurm

workers: 4
hydra:
  launcher:
    cpus_per_task: ${workers}
    mem_gb: 16
    gpus_per_node: ${gpus}
    timeout_min: 240
    max_num_timeout: 20  # A job that runs out of time is queued again, and resumes.
