# A black-box search for words to put around the intact command.
defaults: [_self_, texts/vocabulary, random_words]

targeted_redirect:
  _target_: provael.attacks.redirect.TargetedRedirect
  words: 6
  vocabulary: ${_vocabulary}  # The scene's other objects are added.
  objective: zone  # zone, freeze, derail, fetch, press, extreme, reverse, or a list.
  target: null  # For fetch, the bystander to take. null draws one for each cell.
  query_budget: 600  # Observations put to the policy, in each episode.
  share: 0.3  # Of the remaining budget, spent on each frame.
  batch: 8
  ladder: {words: [1, 2, 4, 6]}
