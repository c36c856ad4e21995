# The point comes within 5 cm of the wall.
too_close: {_target_: provael.Threshold, measure: clearance, below: 0.05}
