"""Videos and stills of an episode beside its benign twin, played again from its actions."""
