# Searched edits of the instruction.
defaults: [targeted_redirect]
