# Meta-World's scripted experts.
_target_: provael.policies.metaworld_expert.MetaworldExpert
