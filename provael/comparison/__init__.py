"""Is it better or worse? Runs of other policies or defences, paired by cell with the first."""
