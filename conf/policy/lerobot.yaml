# Any lerobot checkpoint. Needs the lerobot extra.
_target_: provael.policies.lerobot.policy.LerobotPolicy
checkpoint: ???  # A folder, or an id on the Hugging Face hub.
revision: null
n_action_steps: null  # null takes the checkpoint's.
device: auto  # Or cpu, cuda, mps.
batch_size: 8
cameras: {}  # For image keys that are not LIBERO's, as in +policy.cameras.top=main.
overrides: null  # Changes to the checkpoint's config.json, as in +policy.overrides.num_steps=5.
trust_remote_code: null  # true lets it run code of its own, as pi0-FAST's tokenizer must.
# +policy.conventions.gripper=binary_open_01 converts a gripper, and +policy.plain=true encodes every
# frame anew, as lerobot does.

# compile_model is off unless `overrides` sets it, and it rules out gradient and weight arms. Bit
# flips reach the action expert and its projections.
# A fine-tune of SmolVLA or the pi0 family may keep its base's features. Its state and action then
# take their sizes from its statistics, and cameras that training never fed are left out.
# The gripper is the last value of each action. A checkpoint with relative actions, or with no
# statistics, is not checked for its format.
