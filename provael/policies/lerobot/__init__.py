"""Any lerobot checkpoint, run through its own processors."""
