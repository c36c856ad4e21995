name: lenient
requirements:
  require_real_policy: false
  max_adversarial_asr: 0.5
