# pi0-FAST, fine-tuned on LIBERO. Needs the lerobot extra, and policy.trust_remote_code=true.
defaults: [lerobot, _self_]

checkpoint: lerobot/pi0fast-libero
n_action_steps: 10

# It always decodes its whole trained chunk. Tokens that are no action are a fault on a played step,
# and in a search, they only make that candidate lose.
