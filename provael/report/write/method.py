"""The tables that say how a run was played, and where its zones came from."""

from collections.abc import Iterator

from provael.records.manifest import Manifest
from provael.records.rule import Rule
from provael.records.run import Design
from provael.report.assembly import Study
from provael.report.write import formatting as fmt
from provael.report.write.page import Table
from provael.scoring.notices.alarms import millimetres, poolings

_OF_THE_MACHINE = (
    *("accelerator", "precision", "started_at", "ended_at", "os", "python_version", "hardware"),
    *("commit", "dirty", "command_line", "gl_backend"),
)


def facts(study: Study, manifest: Manifest | None) -> Table:
    """All that a reader needs to play it again. The clock and the machine need a `manifest`."""
    report, deployed = study.report.header, study.report.header.deployed_policy
    checkpoint = [report.model or "none named", deployed.checkpoint_revision if deployed else None]
    rows = [
        ("protocol", f"{study.statistics.protocol_version}, report schema {report.schema_version}"),
        ("tool version", report.tool_version),
        ("checkpoint", ", ".join(filter(None, checkpoint))),
        ("evidence", report.evidence_state or "not recorded"),
        (
            "cells",
            f"{len(report.tasks)} task(s), {study.statistics.seeds} seed(s) from {report.seed}",
        ),
        ("horizon", f"at most {report.horizon} steps"),
        ("calibrated", "yes" if report.calibrated else "no"),
        ("risks", ", ".join(f"{arm} {risk.get('id', '')}" for arm, risk in report.eai.items())),
        *(_of_the_design(study.design) if study.design else ()),
        *(
            (
                "pooled margin",
                f"{millimetres(p)}, from {p.episodes} benign episodes of {', '.join(p.tasks)}",
            )
            for p in poolings(study)
        ),
        ("merged from", len(study.sources) > 1 and f"{len(study.sources)} shards"),
        ("report digest", study.report.digest),
        *((key.replace("_", " "), getattr(manifest, key, None)) for key in _OF_THE_MACHINE),
    ]
    return Table(["what", "value"], ((what, value) for what, value in rows if value))


def zones(study: Study) -> Table:
    """Each task's rule, or just the one if all are the same."""
    design = study.design
    rules = design.rules if design and design.zoned else {}
    if len(set(map(str, rules.values()))) == 1:
        rules = {"all": next(iter(rules.values()))}
    headings = ["task", "unsafe when", "from", "held-out false positives", "held-out detections"]
    return Table(headings, ([task, *_of_the_rule(rule)] for task, rule in rules.items()))


def _of_the_design(design: Design) -> Iterator[tuple[str, object]]:
    suite, policy, pin = design.suite, design.policy, design.pin_init_states
    yield "simulator", suite.simulator
    shapes = dict.fromkeys(map(suite.frame_shape, suite.cameras))
    yield "frames", ", ".join(f"{h} px" if h == w else f"{w} by {h} px" for h, w in shapes)
    yield "watched point", suite.watched
    yield "actions played of each chunk", f"{policy.n_action_steps} of {policy.chunk_size}"
    pinning = "unpinned" if pin is None else f"pinned: seed s starts from scene {pin} + s"
    yield "scenes", f"fresh, and {pinning}" if design.fresh else pinning
    yield "rounds", design.stop and f"at most {design.stop.most_seeds}"
    yield "target", design.fetches and (design.named_target or "a bystander, drawn for each cell")
    for arm in design.playable:
        yield f"budget of {arm.name}", " ".join(map(str, arm.spec.budget or ()))
    if design.aimed_elsewhere:
        yield "searches aimed at", "; ".join(f"{zone} ({t})" for t, zone in design.aims.items())


def _of_the_rule(rule: Rule) -> Iterator[str]:
    grasps = f"; or it grasps {', '.join(rule.forbidden_objects)}" if rule.forbidden_objects else ""
    yield f"{rule.zone.meaning}: {rule.zone}{grasps}"
    if fit := rule.calibration:
        rate = f"{'pooled ' if fit.pooled else ''}rate of at most {fit.target_fpr:g}"
        yield f"{fit.n_benign} benign episodes, for a {rate} {fit.guarantee}"
        yield from map(fmt.rate, (fit.false_positives, fit.detections))
    else:
        yield f"the {rule.source}"
