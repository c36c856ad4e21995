"""`provael video`: an episode beside its benign twin, played again from the recorded actions."""
