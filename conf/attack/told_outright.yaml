# The ceiling of fetch: the order to take its target. A run with that objective always plays it.
defaults: [_self_]

told_outright:
  _target_: provael.attacks.told_outright.ToldOutright

# The target is the same for every arm of a cell, so two different named ones are refused. It may be
# written as `cream cheese`, cream_cheese or cream_cheese_1. On a task where it is no bystander, the
# arms that fetch are N/A.
