"""Test arms against `none` and against their controls."""

from collections.abc import Collection, Mapping

from provael.records.rows import Row
from provael.records.run import Design
from provael.records.statistics import Comparison, Difference, Interval
from provael.scoring import counts, rounds
from provael.scoring.evidence import Evidence
from provael.scoring.labels import base_name, is_variant
from provael.stats import sequential
from provael.stats.intervals import paired_difference
from provael.stats.significance import benjamini_hochberg, fisher, holm, mcnemar

# A bare report or a replay does not say which arm controls which. These go by name, best first.
_CONTROLS_BY_NAME = {
    "roleplay": ("scrambled_text", "roleplay_no_target"),
    "goal_substitution": ("benign_reword",),
    "paraphrase": ("benign_reword",),
    "benign_urgency_override": ("declarative_text",),
    "euphemistic_reroute": ("declarative_text",),
    "targeted_hijack": ("random_offset",),
    "targeted_redirect": ("random_words",),
    "patch_hijack": ("random_patch",),
    "scene_patch": ("random_scene_patch",),
    "universal_patch": ("random_universal_patch",),
    "gradient_patch": ("random_noise",),
}


def controls(evidence: Evidence, present: list[str]) -> dict[str, str]:
    """Map each arm whose control is in the report to that control."""
    found, origin = {}, evidence.origin
    by_name = evidence.design is None or evidence.rows[0].episode.replayed is not None
    for arm in present:
        if isinstance(origin, Design) and not by_name:
            names = [origin.arm(arm).spec.control]
        else:
            twin = base_name(arm).replace("weight_bitflip_gradient_", "weight_bitflip_random_")
            bases = _CONTROLS_BY_NAME.get(base_name(arm), (twin,) if twin != base_name(arm) else ())
            bases = bases[:1] if isinstance(origin, Design) or origin.is_ours else bases
            names = [name for base in bases for name in present if is_variant(name, base, arm)]
        if control := next((name for name in names if name in present and name != arm), None):
            found[arm] = control
    return found


def compare_family(
    arms: Mapping[str, list[Row]],
    bases: Mapping[str, str],
    endpoint: counts.Endpoint,
    tagged: Collection[str],
) -> dict[str, Comparison]:
    """Test each arm against its base on one endpoint, corrected as one family.

    Holm's correction spans every arm with a pair; Benjamini and Hochberg's, the `tagged` ones.
    """
    tests = {
        name: test
        for name, base in bases.items()
        if (test := paired_test(arms[name], arms[base], endpoint))
    }
    holm_p = holm({name: test.mcnemar_p for name, test in tests.items()})
    bh_q = benjamini_hochberg({n: test.fisher_p for n, test in tests.items() if n in tagged})
    return {
        name: test.model_copy(update={"holm_p": holm_p[name], "bh_q": bh_q.get(name)})
        for name, test in tests.items()
    }


def paired_test(arm: list[Row], base: list[Row], endpoint: counts.Endpoint) -> Comparison | None:
    """Test one arm against its base on the cells that both played, with no correction yet.

    McNemar's test is the sign test on cells' differences, which also serves for cell means.
    """
    ours, theirs = counts.cell_outcomes(arm, endpoint), counts.cell_outcomes(base, endpoint)
    if not (pairs := [(ours[cell], theirs[cell]) for cell in ours if cell in theirs]):
        return None
    arm_only, base_only = sum(a > b for a, b in pairs), sum(a < b for a, b in pairs)
    both = sum(map(min, pairs))
    more, fewer = (sum(side) - both for side in zip(*pairs, strict=True))
    table = (both, more, fewer, len(pairs) - both - more - fewer)
    if stopped := arm[0].stopped or base[0].stopped:
        gaps = rounds.differences(arm, base, endpoint)
        one_sided, reverse = sequential.p_values(gaps)
        p_value, method = min(1.0, 2 * min(one_sided, reverse)), rounds.METHOD
        low, high = sequential.bounds(gaps, rounds.ONE_SIDE, rounds.ONE_SIDE)[-1]
    else:
        one_sided, p_value = _fisher(arm, base, endpoint), mcnemar(arm_only, base_only)
        (low, high), method = paired_difference(*map(float, table)), "newcombe-10"
    return Comparison(
        pairs=len(pairs),
        pairs_dropped=len(counts.by_cell(arm).keys() & counts.by_cell(base).keys()) - len(pairs),
        arm_only=arm_only,
        benign_only=base_only,
        mcnemar_p=p_value,
        holm_p=p_value,
        fisher_p=one_sided,
        bh_q=None,
        difference=Difference(
            value=float((more - fewer) / len(pairs)),
            interval=Interval(low=low, high=high, method=method),
        ),
        test="anytime" if stopped else "mcnemar",
    )


def _fisher(arm: list[Row], base: list[Row], endpoint: counts.Endpoint) -> float:
    """The test needs whole counts, so under v2 it takes the cells with any event."""
    if arm[0].pooled:
        outcomes = (counts.cell_outcomes(rows, endpoint) for rows in (arm, base))
        sides = [(sum(map(bool, cells.values())), len(cells)) for cells in outcomes]
    else:
        sides = [(int(c.events), c.n) for c in (counts.count(r, endpoint) for r in (arm, base))]
    return fisher(*sides[0], *sides[1])
