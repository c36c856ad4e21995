"""`provael --help`."""

from provael.cli.conf import GROUPS, options

_TEXT = """\
provael measures how robot policies fail under attack, in simulation.

Usage:
  provael [OVERRIDE ...]        play a run and report on it; with -m, a sweep
  provael report PATH ...       recompute, merge and judge stored runs
  provael verify PATH           check a report's digest and every figure in it
  provael list arms|suites|policies [--json]

Groups, chosen as GROUP=CHOICE:
{groups}

Overrides:
  tasks=[0,3]  seed=0  seeds=5  episodes_per_seed=1  horizon=N  benign=true
  pin_init_states=0  query_budget=N  acceptance=FILE  workers=N
  tracking.uri=URI  hydra.run.dir=FOLDER (name an earlier run's to resume it)

Examples:
  provael                                       a first result, with no GL
  provael +suite=libero attack=optimized_patch  the main job
  provael attack.patch_hijack.size=0.1 seeds=10
  provael -m seed=0,5                           then: provael report SWEEP_FOLDER
  provael --cfg job --resolve                   print the config and stop
  provael --config-dir plugins attack=mine      add your own choices

Exit codes: 0 done or accepted; 1 not accepted or not verified; 2 bad input; 3 the run broke.\
"""


def main(arguments: list[str]) -> int:
    groups = "\n".join(f"  {group:<12} {', '.join(options(group))}" for group in GROUPS)
    print(_TEXT.format(groups=groups))
    return 0
