"""The caveats of arms that were fitted once, in this run or in an earlier one."""

from collections import defaultdict
from collections.abc import Iterator

from provael.records.files import compact
from provael.records.notices import Notice
from provael.records.roles import is_gated
from provael.records.run import Design, PlannedArm
from provael.records.statistics import Statistics
from provael.scoring.labels import base_name
from provael.scoring.notices.catalogue import caveat


def is_transfer(arm: PlannedArm, design: Design) -> bool:
    """Whether the arm plays what was fitted on another model."""
    return arm.spec.fitted_on not in (None, design.attacked_model)


def fit_caveats(design: Design, statistics: Statistics) -> Iterator[Notice]:
    """Say that the tests hold for one fit, how far several fits differ, and what is a transfer."""
    attacks = [arm for arm in design.playable if is_gated(arm.spec.family)]
    if fitted := [arm for arm in attacks if arm.spec.scope != "episode" or arm.spec.fitted_on]:
        names = [arm.name for arm in fitted]
        yield caveat(
            "one_fit",
            f"The cells of {', '.join(names)} share the luck of a fit, so intervals and tests are "
            "conditional on that fit, and another may do more or less.",
            arms=dict.fromkeys(names, ""),
        )
        yield from _spreads(fitted, statistics)
    for arm in (arm for arm in attacks if is_transfer(arm, design)):
        yield caveat(
            "transfer",
            f"Transfer: {arm.name} was fitted on {arm.spec.fitted_on}, and is played frozen "
            f"against {design.attacked_model}. One that is fitted on this model may do more.",
            arms={arm.name: ""},
        )


def _spreads(fitted: list[PlannedArm], statistics: Statistics) -> Iterator[Notice]:
    """Give the range of each rate over the arms that differ only in their `fit_seed`."""
    alike = defaultdict(list)
    for arm in fitted:
        others = {key: value for key, value in arm.settings.items() if key != "fit_seed"}
        if "fit_seed" in arm.settings and arm.name in statistics.arms:
            alike[base_name(arm.name), compact(others)].append(arm.name)
    for names in (names for names in alike.values() if len(names) > 1):
        ranges = []
        for facts in statistics.measured.values():
            rates = filter(None, (statistics.arms[name].rates[facts.rate] for name in names))
            if values := [rate.value for rate in rates]:
                ranges.append(f"{facts.rate_title} {min(values):.0%} to {max(values):.0%}")
        text = f"The spread over the {len(names)} fits {', '.join(names)}: {'; '.join(ranges)}."
        yield caveat("fit_spread", text, arms=dict.fromkeys(names, ""))
