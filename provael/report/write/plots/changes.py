"""How each arm's rates differ between some runs and the first."""

from matplotlib.figure import Figure

from provael.records.comparison import RunComparison
from provael.report.write.plots import palette
from provael.report.write.plots.effects import differences


def changes(comparison: RunComparison) -> Figure | None:
    later = [(run.label, run.versus_first) for run in comparison.runs if run.versus_first]
    notes, pairings = comparison.notes, [pairing for _, pairing in later]
    rows = {
        f"{name} ({notes[name]})" if name in notes else name: [
            (palette.run(index), each.arms.get(name, {})) for index, each in enumerate(pairings, 1)
        ]
        for pairing in pairings
        for name in pairing.arms
    }
    titles = {k: comparison.title(k) for p in pairings for arm in p.rates.values() for k in arm}
    key = {label: palette.run(index) for index, (label, _) in enumerate(later, 1)}
    return differences(rows, titles, "the first run", key, comparison.margin)
