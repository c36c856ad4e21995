# The bundled vision-language-action network, with weights for reach and LIBERO-Object.
_target_: provael.policies.pocket.policy.PocketPolicy
checkpoint: ${hydra:runtime.choices.suite}  # A suite's bundled weights, or a .safetensors file.
n_action_steps: 10
flow_steps: 4
device: cpu
