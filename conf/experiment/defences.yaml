# @package _global_
# pocket on reach behind each defence, under attacks that adapt and that do not.
defaults:
  - override /attack: [paraphrase, patch_hijack, gradient_patch]

seeds: 3
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      defence: none,jpeg,smoothing,patch_mask,text_filter,shield
      defence.adaptive: true,false
