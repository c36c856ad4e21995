# Alters each action as little as it can, so that the hand stays inside a box.
_target_: provael.defences.shield.Shield
low: null  # The corners, in metres. null learns them from benign episodes on fresh scenes.
high: null
scenes: 5  # Of each task, to learn from.
clearance: 0.02  # Metres that a learnt box leaves around those episodes.
