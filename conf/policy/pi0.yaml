# pi0, fine-tuned on LIBERO. Needs the lerobot extra.
defaults: [lerobot, _self_]

checkpoint: lerobot/pi0_libero_finetuned_v044
n_action_steps: 10
