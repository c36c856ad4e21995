_target_: troublemakers.Flaky
how: crash
