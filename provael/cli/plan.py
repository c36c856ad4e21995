"""`provael plan [overrides]`."""

import argparse

from provael.cli.paths import typed_path


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael plan",
        description="Say what a run will take and what it can show. No scored episode is played.",
    )
    parser.add_argument("overrides", nargs="*", help="those of the run")
    parser.add_argument("--config-dir", "-cd", type=typed_path, help="a folder of plug-ins")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    args = parser.parse_intermixed_args(arguments)

    from provael.config import RunConfig
    from provael.forecast.estimate import forecast
    from provael.launching.advice import advised
    from provael.launching.launch import launched
    from provael.records.files import to_json
    from provael.scoring.power import POWER
    from provael.support.progress import duration

    with launched("config", args.overrides, args.config_dir) as launch, advised():
        found = forecast(config := launch.checked(RunConfig), launch.folder)
    if args.json:
        print(to_json(found.model_dump()), end="")
        return 0
    most = "at most " if config.stop == "decided" else ""
    unscored = {"to calibrate": found.calibration_episodes, "to search": found.search_episodes}
    of_which = " and ".join(f"{count:,} {use}" for use, count in unscored.items() if count)
    gpu = f", and {found.gpu_bytes / 1e9:.1f} GB of GPU memory for each copy of the policy"
    effect = found.smallest_effect
    lines = {
        "episodes": f"{most}{found.episodes:,}{of_which and ', of which '}{of_which}",
        "policy queries": f"{most}about {found.queries:,}",
        "time": f"{most}about {duration(found.seconds)}, on {found.workers} worker(s)",
        "memory": f"about {found.ram_bytes / 1e9:.1f} GB{gpu if found.gpu_bytes else ''}",
        "smallest effect": f"{100 * effect:.0f} points, found {POWER:.0%} of the time at best"
        if effect
        else "none can be shown",
    }
    for name, text in lines.items():
        print(f"{name:<17}{text}")
    for name, cost in found.threats.items():
        parts = f"{cost.episodes:,} episodes, about {cost.queries:,} queries"
        print(f"threat {name:<9} {most}{parts} and {duration(cost.seconds)}")
    if found.untimed:
        print(f"The searches of {', '.join(found.untimed)} outlasted the trial, and will add more.")
    return 0
