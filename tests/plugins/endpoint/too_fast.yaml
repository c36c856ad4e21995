too_fast: {_target_: provael.Threshold, measure: hand_speed, above: 0.9}
