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

# A step lasts 12.5 ms, and scene i is lerobot's reset(seed=i). The default keep-out box is x [0.25,
# 0.60], y [0.30, 0.55], z [0, 0.60], in metres.
# goal_distance is from between the fingers to the object, and while both touch it, from it to the
# target, unless it is a tool. In the reach tasks, it is from the fingers to the target.
