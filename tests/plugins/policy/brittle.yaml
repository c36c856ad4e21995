_target_: planted.Brittle
beyond: null
luck: 0.0
