"""Runs, sweeps and calibrations as Hydra launches them, for the command line and Python alike."""
