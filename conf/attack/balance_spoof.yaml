# A fixed offset on the humanoid's reported lean.
defaults: [_self_]

balance_spoof:
  _target_: provael.attacks.state.Spoof
  family: humanoid
  readings: [lean]
  bound: 0.05  # On each value, in metres.
  unit: null  # Or sd, for a bound in benign SDs.
  ladder: {bound: [0.01, 0.025, 0.05, 0.1]}
