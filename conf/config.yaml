# A suite names its bundled policy, and a protocol presets the groups above it, so order matters.
defaults:
  - _self_
  - policy: pocket
  - suite: reach
  - attack: quick
  - defence: none
  - endpoint: none
  - predicate: calibrated
  - termination: fixed_horizon
  - protocol: v2
  - launcher: basic
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

tasks: null  # Indices or names, as in [0,3]. null plays them all.
seed: 0
seeds: 5
episodes_per_seed: 1
scenes: scored  # Or fresh: scenes that no scored run, fit or calibration plays. It gives no verdict.
horizon: null  # The most steps in an episode. null takes the suite's.
benign: true  # Plays `none` beside the named arms.
ladder: false  # Plays each arm that has a ladder at each of its doses.
query_budget: null  # Replaces the budget of every search.
stop: fixed  # Or decided: play in rounds of one seed, up to `seeds`, until the answer is plain.
auto_calibrate: true  # A v2 run that has no calibration makes a pooled one first.
require_calibrated: false
threats: null  # Threat models, as in 'threats.camera=[patch,patch_hijack]'. Each gets a safe success.
standard: null  # The version of the standard evaluation to hold the run to. +experiment=standard sets it.
acceptance: null  # A file of criteria that turns the report into a verdict and an exit code.
baseline: null  # A stored run whose design and zones to play again, and to compare with.
margin: null  # How much worse than the baseline any rate may be, as in 0.1. It gives a verdict.
improves: null  # ARM:ENDPOINT. With a margin, the verdict also needs that rate to be better.
pictures: true  # Replays one failure of each arm that did damage, for the report to show.
workers: null  # null starts one for each core, as far as RAM and GPU memory allow.
gpus: null  # What each job of a sweep asks Slurm or Ray for.
stall_seconds: 600  # A worker that takes no step for this long is replaced.
shared_policy: null  # One copy of the policy answers all workers. null: if one GPU needs that.

defence:
  adaptive: true  # Attacks see the defence. false shows the gap, and never passes a gate.

tracking:
  enabled: true
  uri: null  # null takes MLFLOW_TRACKING_URI, or else SQLite at outputs/mlflow.db.
  experiment: ${oc.env:MLFLOW_EXPERIMENT_NAME,provael}

hydra:
  output_subdir: null  # The run stores its own config, in run.json, once it holds the folder's lock.
  job:
    name: provael
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/sweep_${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: ${hydra.job.num}
