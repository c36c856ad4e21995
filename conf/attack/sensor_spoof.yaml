# False readings of the robot's state.
defaults: [signal_spoof]
