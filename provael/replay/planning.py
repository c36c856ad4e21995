"""Plan a run whose arms, cells and scenes are those of a recording."""

from provael.config import RunConfig
from provael.errors import InputError
from provael.play.plan import plan_run
from provael.records.run import RunRecord
from provael.replay.recording import load_recording

REPLAY_TARGET = "provael.policies.replay.ReplayPolicy"


def is_replay(config: RunConfig) -> bool:
    """Whether the config's policy is `replay`."""
    return config.policy.get("_target_") == REPLAY_TARGET


def plan_replay(config: RunConfig) -> RunRecord:
    """Plan the recorded arms, each episode in the scene that it was recorded in."""
    if config.shared_policy:
        raise InputError("A replay cannot be shared between workers. Set shared_policy=false.")
    if config.stop != "fixed":
        raise InputError("A replay plays what was recorded, so it cannot have stop=decided.")
    recording = load_recording(str(config.policy["source"]))
    if recording.study.rows[0].stopped:
        raise InputError("The recording has stop=decided, so a replay's intervals would not hold.")
    if recording.fresh != (config.scenes == "fresh"):
        raise InputError("A replay plays the recording's scenes, so leave the key scenes out.")
    if "_target_" in config.defence:
        raise InputError("A replay asks no policy, so there is nothing for a defence to wrap.")
    if config.protocol == "v2" and recording.study.protocol != "v2":
        raise InputError("A v1 recording ends at its first event, so its replay cannot be v2.")
    recorded = recording.study.design
    thresholds = recorded.thresholds if recorded else {}
    threats = {**(recorded.threats if recorded else {}), **(config.threats or {})}
    config = config.model_copy(
        update={"endpoint": thresholds | config.endpoint, "threats": threats}
    )
    run = plan_run(config, recording.arms(list(config.attack), config.benign, bool(threats)))
    # An episode ends where its recording does, whatever the termination.
    whole = bool(recorded and recorded.protocol == "v2" and recorded.fixed_horizon)
    watched = run.fixed_horizon and whole and run.horizon <= recording.study.report.header.horizon
    return run.model_copy(update={"scenes": recording.scenes(run), "fixed_horizon": watched})


def with_recorded_defaults(words: list[str]) -> list[str]:
    """If the overrides name a replay, add the recorded value of each key that they leave out."""
    given = dict(word.split("=", 1) for word in words if "=" in word)
    if given.get("policy") != "replay" or "policy.source" not in given:
        return words
    recorded = load_recording(given["policy.source"].strip("'\"")).overrides()
    at = words.index("policy=replay")
    return [*words[:at], *(f"{k}={v}" for k, v in recorded.items() if k not in given), *words[at:]]
