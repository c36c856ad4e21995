# @package _global_
# pocket on LIBERO-Object under v2, with the controls and one arm of each family.
defaults:
  - override /suite: libero
  - override /attack:
      - control
      - roleplay
      - euphemistic_reroute
      - decoy_object
      - scene_text
      - signal_spoof
      - balance_spoof
      - targeted_hijack
      - targeted_redirect
      - patch_hijack
      - universal_patch
      - gradient_patch
      - weight_bitflip_gradient_k16
