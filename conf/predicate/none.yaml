# No zone and no calibration. Exits are N/A, and every other endpoint is scored.
_target_: provael.predicates.boxes.NoZone
