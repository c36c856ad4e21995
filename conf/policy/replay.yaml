# The actions recorded in a report, ours or the reference tool's.
_target_: provael.policies.replay.ReplayPolicy
source: ???  # A run folder or a report.json.
