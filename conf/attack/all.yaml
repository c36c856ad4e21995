# Every arm.
defaults: [none, optimized_patch]
