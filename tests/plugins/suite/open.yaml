_target_: troublemakers.Open
