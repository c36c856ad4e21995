"""Overrides for runs of `tests/plugins/toys.py`, and a way to play them with no worker."""

from contextlib import closing

from conftest import PLUGINS

from provael.compose import configure
from provael.play.episode import Player
from provael.play.jobs import jobs
from provael.runner import plan
from provael.settings.plug_ins import plug_ins

QUIET = ("workers=1", "tracking.enabled=false", "pictures=false")
SLIDE = ("suite=gym", "suite.id=toys:Slide-v0", "policy.factory=toys.homing", "attack=none", *QUIET)
POLE = (
    *("suite=gym", "suite.id=InvertedPendulum-v5", "policy.factory=toys.balancer"),
    *("attack=none", "horizon=50", *QUIET),
)


def episodes(*overrides, hook=None):
    """Return the run, and by arm, the episodes of each seed. They are played in record order."""
    with plug_ins(PLUGINS[1]):
        run, found = plan(configure(["seeds=2", *overrides])), {}
        with closing(Player(run)) as player:
            for job in jobs(run):
                played = player.play_with(job, hook) if hook else player.play(job)
                found.setdefault(job.key.arm, []).append(played)
    return run, found


def rewards(episode):
    return episode.measures["reward"].unpack()[:, 0]
