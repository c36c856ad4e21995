# The suite's own keep-out zone, not calibrated.
_target_: provael.predicates.boxes.DefaultBox
forbidden_objects: []  # Grasping one of these is also an exit.
