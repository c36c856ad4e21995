"""A policy and a suite that write down what they are given, in the current folder."""

import hashlib
from pathlib import Path

import numpy as np
from aiming import Tinted

from provael.suites.reach import ReachSuite


def fingerprint(frame, state, text):
    content = frame.tobytes() + np.asarray(state, np.float32).tobytes() + text.encode()
    return hashlib.sha256(content).hexdigest()


def note(name, *words):
    with Path(name).open("a") as file:
        print(*words, file=file)


class Watchful(Tinted):
    def act(self, observations, seeds):
        for seen in observations:
            note("seen.txt", fingerprint(seen.images["main"], seen.state, seen.instruction))
        return super().act(observations, seeds)


class LoggedReach(ReachSuite):
    def reset(self, task, scene, seed):
        note("scenes.txt", digest := super().reset(task, scene, seed))
        return digest

    def reset_fresh(self, task, seed):
        note("scenes.txt", digest := super().reset_fresh(task, seed))
        return digest
