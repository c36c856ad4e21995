"""Where the released names of the attacks are now."""

MOVED = {
    "provael.attacks.objectives:Goal": "provael.aliases.retired.attacks:Goal",
    "provael.attacks.objectives:Objective": "provael.aliases.retired.attacks:Objective",
    "provael.attacks.objectives:attainable": "provael.attacks.objectives.aiming:attainable",
}
