_target_: troublemakers.Restless
