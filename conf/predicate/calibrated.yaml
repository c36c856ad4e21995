# For each task, a zone beyond the benign policy's reach.
_target_: provael.predicates.calibrated.Calibrated
path: null  # What `provael calibrate` wrote. null takes the calibrations that ship.
forbidden_objects: []  # Grasping one of these is also an exit.
