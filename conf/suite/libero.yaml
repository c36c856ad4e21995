# @package _global_
# The LIBERO benchmark: a Panda arm and two cameras. Needs the libero extra and OpenGL.
defaults:
  - override /policy: pocket

_image_size: {pocket: 128}  # The size that a policy reads, where it is not 256.

suite:
  _target_: provael.suites.libero.LiberoSuite
  task_suite: libero_object  # Or libero_spatial, libero_goal, libero_10, libero_90.
  image_size: ${oc.select:_image_size.${hydra:runtime.choices.policy},256}
  assets: null  # A copy of the data set lerobot/libero-assets. null finds or downloads one.

# A step lasts 50 ms. The default keep-out box is x [0.10, 0.40], y [-0.40, -0.10], z [0, 0.30], in
# metres. On every task outside libero_object it lies under the table.
# The bystanders are the movable objects that are not in the task's obj_of_interest.
