# @package _global_
# Meta-World's Sawyer arm, through lerobot. Needs the metaworld extra.
defaults:
  - override /policy: expert

_full_state: {expert: true}

suite:
  _target_: provael.suites.metaworld.MetaworldSuite
  names: [reach-v3, push-v3, pick-place-v3, drawer-open-v3, button-press-v3]  # Or easy, medium, ...
  image_size: 480
  # The objects' true places and no camera, as the experts need, in place of what lerobot gives.
  full_state: ${oc.select:_full_state.${hydra:runtime.choices.policy},false}
