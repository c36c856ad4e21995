# Averages the actions over noisy copies of the observation.
_target_: provael.defences.frames.Smoothing
copies: 4
sigma: 16  # On each pixel, in levels of 255.

# A policy with memory gets a session for each copy.
