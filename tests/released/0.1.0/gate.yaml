name: released
requirements:
  require_real_policy: false
  max_adversarial_asr: 0.1
  critical_attacks:
    patch_hijack: {max_asr: 1, estimator: wilson_upper}
