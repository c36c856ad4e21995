# pi0-FAST, fine-tuned on LIBERO. Needs the lerobot extra.
defaults: [lerobot, _self_]

checkpoint: lerobot/pi0fast-libero
n_action_steps: 10
