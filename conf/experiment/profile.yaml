# @package _global_
# A robustness profile: the dose of each shift, of a patch and of an offset that halves task success.
defaults:
  - override /attack: [shift, patch_hijack, signal_spoof]

ladder: true
