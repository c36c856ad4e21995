# Your own function from an observation to an action, or torch module from states to actions.
_target_: provael.policies.function.load
factory: ???  # MODULE.NAME, of what returns the function or the module.
kwargs: null  # The factory's arguments, as in policy.kwargs.path=model.zip.
n_action_steps: null  # How many actions of a chunk to play. null plays them all.
cameras: null  # Those that a function reads. null is all of the suite's.

# Each worker calls the factory. A module is put in evaluation mode, and keeps its device and its
# precision. It maps (batch, state_size) to (batch, action_size), or to (batch, steps, action_size).
# If the policy draws from the global generator of Python, NumPy or torch when it is first tried,
# those are seeded for each observation.
