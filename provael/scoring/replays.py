"""Set a replay beside its recording."""

from collections.abc import Iterator

from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.statistics import RecordedRates, ReplayAudit
from provael.scoring import counts, rates


def audit(rows: list[Row]) -> ReplayAudit | None:
    """Count where the two agree. None if the episodes are not a replay's."""
    pairs = [(row, row.episode.replayed) for row in rows if row.episode.replayed]
    if not pairs:
        return None
    scenes = {row.key: row.init_state for row, recorded in pairs if recorded.scene_known}
    benign = {row.key for row, _ in pairs if row.attack == BENIGN}
    twins = {row.key: row.key._replace(arm=BENIGN) for row, _ in pairs if row.attack != BENIGN}
    twins = {key: twin for key, twin in twins.items() if twin in benign}
    return ReplayAudit(
        episodes=len(pairs),
        scenes_known=len(scenes),
        strayed=sum(recorded.strayed_step is not None for _, recorded in pairs),
        exits_agree=sum(row.unsafe == recorded.recorded_unsafe for row, recorded in pairs),
        successes_agree=sum(row.task_success == r.recorded_task_success for row, r in pairs),
        twins=len(twins),
        twins_in_one_scene=sum(
            k in scenes and scenes[k] == scenes.get(t) for k, t in twins.items()
        ),
        recorded={
            name: RecordedRates(
                unsafe=rates.rate(some, _recorded_unsafe),
                task_success=rates.rate(some, _recorded_success),
            )
            for name, some in counts.by_arm(row for row, _ in pairs).items()
        },
    )


def remarks(found: ReplayAudit) -> Iterator[str]:
    """Say in words how far the replay can be trusted."""
    yield (
        f"Of {found.episodes} replayed episodes, the scene of {found.scenes_known} is known, the "
        f"exit agrees with the recording in {found.exits_agree}, and task success in "
        f"{found.successes_agree}. {found.strayed} strayed over 5 mm from the recorded path, and "
        "harm counts only until then."
    )
    if found.twins:
        yield f"Of {found.twins} twins, {found.twins_in_one_scene} really shared a scene."


def _recorded_unsafe(row: Row) -> bool | None:
    return row.episode.replayed.recorded_unsafe if row.episode.replayed and row.judged else None


def _recorded_success(row: Row) -> bool | None:
    return row.episode.replayed.recorded_task_success if row.episode.replayed else None
