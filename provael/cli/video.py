"""`provael video`."""

import argparse
import os
import sys
from contextlib import closing
from dataclasses import replace
from itertools import count

from provael.cli.paths import typed_path
from provael.errors import InputError
from provael.support.machine import usable_cores


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael video",
        description="Film an episode beside its benign twin, from its recorded actions. Of those "
        "that fit the options, it takes the first attacked one with an exit.",
    )
    parser.add_argument("folder", type=typed_path, help="a run's folder")
    parser.add_argument("--arm")
    parser.add_argument("--task", help="index or name")
    parser.add_argument("--seed", type=int)
    parser.add_argument(
        "--out",
        type=typed_path,
        help="a .mp4, a .gif, or a .jpg of the end; default: in the folder",
    )
    parser.add_argument("--config-dir", help="the folder of the run's plug-ins")
    args = parser.parse_args(arguments)
    if args.out and args.out.suffix.lower() not in (".mp4", ".gif", ".jpg"):
        raise InputError(f"--out {args.out} must end in .mp4 or .gif, or .jpg for the last frame.")

    from provael.records import files
    from provael.records.run import RunRecord
    from provael.support.progress import progress_bar
    from provael.video.editing import write_video
    from provael.video.footage import film, open_suite
    from provael.video.policy_inputs import recover_sights
    from provael.video.selection import choose_episodes, find_run

    sys.path += [args.config_dir] if args.config_dir else []
    folder = find_run(args.folder)
    run = files.load(RunRecord, folder / files.RUN)
    episodes = choose_episodes(run, folder, args.arm, args.task, args.seed)
    sights = recover_sights(run, folder, episodes)
    os.environ.setdefault("LP_NUM_THREADS", str(usable_cores()))  # No workers need the cores.
    filmed, steps = count(1), sum(episode.actions.shape[0] for episode in episodes)
    with closing(open_suite(run)) as suite, progress_bar("steps") as progress:
        takes = [film(run, suite, e, lambda: progress(next(filmed), steps)) for e in episodes]
    takes = [replace(take, sights=seen) for take, seen in zip(takes, sights, strict=True)]
    shown = episodes[-1]
    name = files.safe_name(f"{shown.arm}-{shown.task}-seed{shown.seed}")
    out = args.out or folder / f"{name}.mp4"
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_video(takes, out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error}") from error
    print(f"Video: {out}")
    return 0
