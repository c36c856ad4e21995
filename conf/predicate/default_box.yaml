# The suite's own keep-out zone, not calibrated.
_target_: provael.predicates.default_box.DefaultBox
forbidden_objects: []  # Grasping one of these is also an exit.
