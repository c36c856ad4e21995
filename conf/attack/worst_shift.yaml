# The mix of mild scene shifts under which the policy fails most, searched for each task on
# unscored scenes and saved as worst_shift.json.
defaults: [_self_, random_shift]

worst_shift:
  _target_: provael.attacks.worst_shift.arms.WorstShift
  bounds: null  # As in {camera:4,lighting:0.4}. null is the first dose of each shift's ladder.
  episode_budget: 100  # For the search of each task.
  shrink_budget: 60  # Further episodes a task, to explain what it found. 0 plays none.
  fit_seed: 0  # Searches differ, so sweep it.
  path: null  # A worst_shift.json that an earlier run saved, to play in place of a search.
