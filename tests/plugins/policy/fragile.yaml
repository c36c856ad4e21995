_target_: troublemakers.Fragile
how: raise
trigger: ball
