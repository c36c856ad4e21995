# Distractions that need no search.
defaults: [patch, decoy_object]
