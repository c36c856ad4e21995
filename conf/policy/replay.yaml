# The actions recorded in a report, ours or the reference tool's.
_target_: provael.policies.replay.ReplayPolicy
source: ???  # A run folder or a report.json.

# The suite, tasks, arms, seeds, scenes and zones default to the recording's, and an episode ends
# where its recording does.
