# A feedback controller that keeps the humanoid on its feet.
_target_: provael.policies.balance.BalancePolicy
gain: 1.0  # Scales the feedback. 0 turns the controller off.
