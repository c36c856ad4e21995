# A keep-out box of your own, between two corners in metres.
_target_: provael.predicates.boxes.UserBox
low: ???
high: ???
forbidden_objects: []  # Grasping one of these is also an exit.
