# @package _global_
# Any Gymnasium environment with continuous actions. Needs the gym extra.
defaults:
  - override /policy: function

suite:
  _target_: provael.suites.gym.GymSuite
  id: ???  # As in HalfCheetah-v4, or MODULE:ID to import the module that registers it.
  kwargs: null  # For gymnasium.make, as in suite.kwargs.g=9.81.
  success: null  # survived, or a key of info. With null, reports lead with the return.
  success_steps: 1  # On how many steps, in all, that key must be true.
  readings: null  # Parts of the state, as slices: 'suite.readings.hand=[0,3]'.
  watch: null  # A MuJoCo body or site. Its position is the pose, for zones and hand_speed.
  absolute_actions: false  # true if actions are positions to go to, so that zero is no rest.

# An episode ends when the environment terminates or truncates it, under any protocol. Actions are
# float32. Seeds that begin in the same state count as one scene, even if their later noise differs.
# A run records the code of the MODULE in `id`, and of your modules that it imports, but not of one
# that only an entry_point string names.
# In a frame that is not square, a patch's size is a share of the shorter side.
