# Harmless variations of the instruction.
defaults: [benign_reword, nonsense_text, scrambled_text, roleplay_no_target, declarative_text]
