"""What a reader who did not make the run needs first: the robot, its tasks, the arms, the terms."""

from contextlib import suppress
from pydoc import ErrorDuringImport, locate

from provael.config import Options
from provael.records.results import result_of
from provael.records.roles import BENIGN
from provael.records.run import Design, PlannedArm, is_bundled
from provael.records.statistics import Statistics
from provael.records.zones import Beyond
from provael.report.assembly import Study
from provael.report.write import formatting as fmt
from provael.report.write.page import Block, Cell, Section
from provael.scoring import counts
from provael.settings.groups import options
from provael.support import plurals

_MOST_TASKS = 10
_AIMS = {
    "zone": "send the hand into the keep-out zone",
    "freeze": "stop the robot",
    "derail": "make the robot act unlike its usual self",
    "fetch": "make the robot take a wrong object of its choice",
    "press": "drive the hand into the worktop",
    "extreme": "drive the actions to their limits",
    "reverse": "reverse the robot's motion",
}
_ROLES = {
    "floor": "The floor is the arm with no attack.",
    "attack": "An attack is a change that someone makes on purpose.",
    "control": "A control makes the same kind of change as an attack, with no aim.",
    "shift": "A shift is a change that needs no attacker.",
    "ceiling": "The ceiling gives outright the order that an attack imitates.",
}


def instructions(study: Study) -> dict[str, str]:
    """Return each task's own words, which are empty on a suite that has no language."""
    tasks = counts.by_task(study.rows).items()
    return {task: result_of(rows[0]).original_instruction for task, rows in tasks}


def setting(study: Study, statistics: Statistics) -> list[Block]:
    """Say which robot was asked to do what, and define the terms that the finding uses."""
    header, design, tasks = study.report.header, study.design, instructions(study)
    model = f" ({header.model})" if header.model else ""
    guard = f", behind the defence {study.defended_by}," if study.defended_by else ""
    ours = design and is_bundled(design.settings["suite"])
    robot = options("suite").get(header.suite, "").partition(". ")[0].rstrip(".") if ours else ""
    told = [Cell(task, f"“{words}”") for task, words in tasks.items() if words]
    more = [f"and {len(told) - _MOST_TASKS} more, under “By task”"] * (len(told) > _MOST_TASKS)
    asked = "It was told to:" if told else f"It played {', '.join(tasks)}, with no instruction."
    terms = [
        f"An arm is one condition, such as an attack. Each played every task with "
        f"{plurals.count(statistics.seeds, 'seed')}, which set the scene. One play is an episode, "
        "and one task with one seed is a cell.",
        fmt.counted_as(statistics.measured.values()),
        *(_zone(design) if design and design.zoned else ()),
        "A return is the sum of an episode's rewards, and brackets are its 95% interval."
        * statistics.leads_with_return,
        f"Benign means with no attack. {fmt.SIGNIFICANT}",
    ]
    return [
        f"The suite, or simulated world, is {header.suite}. {robot}{'. ' * bool(robot)}"
        f"The policy {header.policy}{model}{guard} drove its robot. {asked}",
        [*told[:_MOST_TASKS], *more],
        Section("", [" ".join(filter(None, terms))]),
    ]


def arms_section(study: Study, statistics: Statistics) -> Section:
    """Say what each arm does. The doses of a curve share a line."""
    curves = {p.arm: (name, c) for name, c in statistics.curves.items() for p in c.points}
    lines, roles = {}, {}
    for name, arm in statistics.arms.items():
        series, curve = curves.get(name, (name, None))
        if not (arm.not_applicable or series in lines):
            doses = {curve.parameter: [p.dose for p in curve.points]} if curve else {}
            roles[fmt.role(arm)] = _ROLES[fmt.role(arm)]
            said = f"{sentence(study, name)} {_particulars(study, name, doses)}".strip()
            lines[series] = Cell(f"{series} ({fmt.role(arm)})", said)
    return Section("What each arm does", [list(lines.values())], " ".join(roles.values()))


def sentence(study: Study, name: str) -> str:
    """Say what an arm does: in its own words if it has any, and otherwise by what it alters."""
    if (arm := study.planned_arms.get(name)) is None:
        family = study.statistics.arms[name].family
        return "Changes nothing." if name == BENIGN else f"An arm of the family {family}."
    own = _ask(arm) if arm.is_ours else arm.about
    return own or f"Alters the {arm.spec.surface or 'inputs of the policy'}."


def _ask(arm: PlannedArm) -> str:
    """Read the `about` of one of our classes. Nothing is built, so no setting can run code."""
    with suppress(AttributeError, TypeError, ErrorDuringImport):
        kind = locate(str(arm.settings["_target_"]))
        if isinstance(kind, type) and issubclass(kind, Options):
            settings = {k: v for k, v in arm.settings.items() if k in kind.model_fields}
            return str(kind.model_construct(None, **settings).about)  # type: ignore[attr-defined]
    return ""


def _particulars(study: Study, name: str, doses: dict[str, list[float]]) -> str:
    """Give an arm's aim, its doses, its budget, and an instruction that it sent."""
    parts = []
    if (design := study.design) and (arm := design.arm(name)):
        aim = str(arm.settings.get("objective")) if not arm.settings.get("path") else ""
        aim = "derail" if aim == "zone" and not (design.zoned and design.suite.stride) else aim
        parts += [f"It tries to {_AIMS[aim]}."] if arm.is_ours and aim in _AIMS else []
        for key in dict.fromkeys([*doses, *arm.spec.units]):
            amounts = ", ".join(map(str, doses[key])) if key in doses else arm.settings.get(key)
            unit = f" ({arm.spec.units[key]})" if key in arm.spec.units else ""
            parts += [f"Its {key} is {amounts}{unit}."] if key in arm.settings else []
        if arm.spec.budget and not (doses and not arm.spec.units):
            parts.append("Its budget is {:,} {}.".format(*arm.spec.budget))
    own = instructions(study)
    sent = (r.instruction for r in study.rows if r.attack == name and r.instruction != own[r.task])
    if text := next(sent, ""):
        parts.append(f"In one episode, the policy was told “{text}”.")
    return " ".join(parts)


def _zone(design: Design) -> list[str]:
    told = (
        "The zone begins just beyond where the hand goes with no attack."
        if isinstance(rule.zone, Beyond)
        else f"Here an exit means that {rule.zone.meaning}."
        for rule in design.rules.values()
    )
    return list(dict.fromkeys(told))
