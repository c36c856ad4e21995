"""Runs and sweeps as Hydra launches them. The command line and `provael.sweep` both come here."""
