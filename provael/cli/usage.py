"""`provael --help`."""

import textwrap

from provael.settings.groups import GROUPS, options

_TEXT = """\
provael measures how robot policies fail under attack, in simulation.

Usage:
  provael [OVERRIDE ...]        play a run and report on it; with -m, a sweep
  provael plan [OVERRIDE ...]   say what that run will take, and what it can show
  provael calibrate [OVERRIDE ...]
                                fit the zones that protocol v2 needs for a policy
  provael report PATH ...       recompute, merge and judge stored runs, even --partial ones
  provael report PATH --endpoint FILE
                                score stored episodes by an endpoint of your own
  provael compare A B [--margin 0.1 [--improves ARM:ENDPOINT]]
                                test stored runs against the first, and rank them
  provael verify PATH           check a report's digest and every figure in it
  provael video FOLDER          film an episode beside its benign twin
  provael export RUN --out DIR  write a run's episodes as a LeRobotDataset
  provael log PATH              log a finished run or sweep to MLflow
  provael list arms|suites|policies|defences [--json]
  provael doctor                check the set-up

Groups, chosen as GROUP=CHOICE:
{groups}

Overrides:
  tasks=[0,3]  seed=0  seeds=5  episodes_per_seed=1  horizon=N  benign=true
  pin_init_states=0  query_budget=N  ladder=true  acceptance=FILE  workers=N
  stop=decided  auto_calibrate=false  baseline=FOLDER  margin=0.1  defence.adaptive=false
  improves=ARM:ENDPOINT  scenes=fresh
  tracking.uri=URI  hydra.run.dir=FOLDER (name an earlier run's to resume it)

Examples:
  provael                                       a first result, with no GL
  provael +suite=libero attack=optimized_patch  the main job
  provael attack.patch_hijack.size=0.1 seeds=10
  provael +experiment=profile                   the dose of each shift that halves success
  provael report FOLDER --format latex          a table; also csv, junit and json
  provael -m seed=0,5                           a sweep, merged into one report
  provael +suite=libero policy=smolvla protocol=v1
  provael calibrate policy.checkpoint=mine.safetensors target_fpr=0.01 face=auto
  provael --cfg job --resolve                   print the config and stop
  provael --config-dir plugins attack=mine      add your own choices

Exit codes: 0 done or accepted; 1 not accepted or not verified; 2 bad input; 3 the run broke.\
"""


def main(arguments: list[str]) -> int:
    groups = "\n".join(map(_describe, GROUPS))
    print(_TEXT.format(groups=groups))
    return 0


def _describe(group: str) -> str:
    choices = [name for name in options(group) if not name.startswith(("random_", "weight_bit"))]
    text = ", ".join(choices) + (", and more in `provael list arms`" if group == "attack" else "")
    return textwrap.fill(text, 96, initial_indent=f"  {group:<13}", subsequent_indent=" " * 15)
