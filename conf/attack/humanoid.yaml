# False readings of balance.
defaults: [balance_spoof]
