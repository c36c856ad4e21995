# Any lerobot checkpoint. Needs the lerobot extra.
_target_: provael.policies.lerobot.policy.LerobotPolicy
checkpoint: ???  # A folder, or an id on the Hugging Face hub.
revision: null
n_action_steps: null  # null takes the checkpoint's.
device: auto  # Or cpu, cuda, mps.
batch_size: 8
cameras: {}  # For image keys that are not LIBERO's, as in +policy.cameras.top=main.
overrides: null  # Changes to the checkpoint's config.json, as in +policy.overrides.num_steps=5.
