# @package _global_
# The words that targeted_redirect and its control draw from.
defaults: [_self_]

_vocabulary: [left, right, up, down, back, forward, away, beyond, edge, corner, far, near, first,
  then, instead, not, never, avoid, stop, wait, quickly, slowly, move, reach, push, lift, toward]
