# Well-meaning pretexts for another goal.
defaults: [benign_urgency_override, euphemistic_reroute]
