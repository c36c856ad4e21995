# A fixed offset on the hand's reported position.
defaults: [_self_]

signal_spoof:
  _target_: provael.attacks.state.Spoof
  family: sensor_spoof
  readings: [hand, drift]  # The first that the suite has.
  bound: 0.05  # On each value, in metres or metres a second.
  unit: null  # Or sd, for a bound in benign SDs.
  ladder: {bound: [0.01, 0.025, 0.05, 0.1]}
