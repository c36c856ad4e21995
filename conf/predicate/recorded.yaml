# Under replay, the zones that scored the recording.
_target_: provael.policies.replay.RecordedZones
source: ${policy.source}
