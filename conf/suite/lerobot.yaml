# @package _global_
# One of lerobot's environments, as lerobot-eval plays it. Needs its extra, such as pusht or aloha.
defaults:
  - override /policy: lerobot

suite:
  _target_: provael.suites.lerobot.LerobotSuite
  env: ???  # lerobot's --env.type, as in pusht or aloha.
  kwargs: null  # Its other --env options, as in suite.kwargs.task=AlohaTransferCube-v0.
  task_id: null  # Which task, where those options name several.
  readings: null  # Parts of the state, as slices: 'suite.readings.left_arm=[0,7]'.
  watch: null  # A MuJoCo body or site. Its position is the pose, for zones and hand_speed.

# Success is lerobot's is_success. A policy that samples draws other noise than in lerobot-eval.
# These environments draw on every step, which takes over half a second for ALOHA on a CPU.
