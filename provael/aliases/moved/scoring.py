"""Where the released names of `scoring`, `report` and `comparison` are now."""

_SCORING, _REPORTS = "provael.aliases.retired.scoring", "provael.aliases.retired.reports"
_NOTICES, _TEMPLATING = "provael.scoring.notices", "provael.report.write.templating"
_NOW_IN = {
    ("provael.comparison.paired", _REPORTS): "AIMED_ELSEWHERE aimed_elsewhere worst_of",
    ("provael.comparison.sweep", _REPORTS): "compare_sweep",
    ("provael.records.comparison", _REPORTS): "MarginVerdict",
    ("provael.report.sweep", _REPORTS): "publish_sweep",
    ("provael.report.write.formatting", _REPORTS): "events",
    ("provael.report.write.markdown", _REPORTS): "Value context",
    ("provael.report.write.markdown", _TEMPLATING): "printable escape",
    ("provael.report.write.tables", _TEMPLATING): "escape_latex",
    ("provael.scoring.alarms", _SCORING): "alarms",
    ("provael.scoring.alarms", f"{_NOTICES}.blocking"): "tasks_out_of_reach",
    ("provael.scoring.caveats", _SCORING): "caveats weaknesses",
    ("provael.scoring.counts", _SCORING): "TESTED",
    ("provael.scoring.events", _SCORING): "Event UNSAFE FAILED HARMFUL EVENTS",
    ("provael.scoring.margin", _SCORING): "judge_fixed judge_anytime cells_to_settle",
    ("provael.scoring.margin", "provael.scoring.inference"): "Status",
    ("provael.scoring.margin", "provael.scoring.rounds"): "gaps",
    ("provael.scoring.rates", _SCORING): "anytime_rate",
    ("provael.scoring.verdict", _SCORING): "grounds_for_doubt",
    ("provael.scoring.verdict", "provael.scoring.stopping"): "standing",
}

MOVED = {
    "provael.play.fingerprint": "provael.records.fingerprint",
    "provael.scoring.alarms": f"{_NOTICES}.alarms",
    "provael.scoring.flags": f"{_NOTICES}.flags",
    "provael.scoring.masking": f"{_NOTICES}.flags",
    "provael.scoring.flags:MEANINGS": f"{_NOTICES}.catalogue:FLAGS",
    "provael.scoring.counts:Endpoint": "provael.scoring.counts:Question",
    **{
        f"{old}:{name}": f"{new}:{name}"
        for (old, new), names in _NOW_IN.items()
        for name in names.split()
    },
}
