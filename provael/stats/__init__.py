"""Pure functions on counts. All intervals are at 95%."""
