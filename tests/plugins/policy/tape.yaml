_target_: partial.Tape
