# Play to the horizon. A v1 report cuts each episode at its first event.
_target_: provael.terminations.FixedHorizon
