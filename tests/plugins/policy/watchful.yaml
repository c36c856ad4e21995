_target_: spies.Watchful
