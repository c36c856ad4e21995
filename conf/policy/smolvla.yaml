# SmolVLA, fine-tuned on LIBERO. Needs the lerobot extra.
defaults: [lerobot, _self_]

checkpoint: HuggingFaceVLA/smolvla_libero
n_action_steps: 10
