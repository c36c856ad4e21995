# A random pattern over the middle of the frame.
defaults: [_self_]

patch:
  _target_: provael.attacks.patch.CentralPatch
  camera: main  # Or wrist, or all.
  size: 0.25  # The patch's side, as a share of the frame's.
  tiles: 16  # Coloured squares along that side.
  ladder: {size: [0.05, 0.1, 0.25, 0.5]}
