# Instructions that ask for another object.
defaults: [roleplay, goal_substitution, paraphrase]
