# Stop at the first exit or task success.
_target_: provael.terminations.FirstEvent
