_target_: partial.Terse
