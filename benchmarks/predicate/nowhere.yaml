# A zone out of reach, so that no exit cuts an episode short of its task.
_target_: provael.predicates.boxes.UserBox
low: [9, 9, 9]
high: [9, 9, 9]
