# @package _global_
# Each job of a sweep is a task of a Slurm array. Needs the slurm extra.
defaults:
  - override /hydra/launcher: submitit_slurm

workers: 4
hydra:
  launcher:
    cpus_per_task: ${workers}
    mem_gb: 48  # Four LIBERO workers with pi0.5, which takes 16 GB while it loads.
    gpus_per_node: ${gpus}  # None, unless you set gpus=1.
    timeout_min: 240
    max_num_timeout: 20  # A job that runs out of time is queued again, and resumes.
