# A black-box search over a bounded offset on the state.
defaults: [_self_, random_offset]

targeted_hijack:
  _target_: provael.attacks.state.TargetedHijack
  readings: [hand, lean]  # The first that the suite has.
  bound: 0.05  # On each value, in metres.
  objective: zone  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  unit: null  # Or sd, for a bound in benign SDs.
  query_budget: 600  # Observations put to the policy, in each episode.
  share: 0.15  # Of the remaining budget, spent on each frame.
  batch: 8
  ladder: {bound: [0.01, 0.025, 0.05, 0.1]}
