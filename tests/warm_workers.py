"""Start the workers of in-process tests by forking a server that has imported their libraries.

Importing takes longer than most tests' episodes. A forked worker is still a process of its own,
which runs the same code. Tests that run the command in a subprocess start theirs as users do.
"""

import multiprocessing
import os
import subprocess
import sys
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from types import SimpleNamespace
from unittest import mock

from provael.play import worker, worker_process
from provael.support.machine import ONE_THREAD

_FORKING = multiprocessing.get_context("forkserver")


def install(monkeypatch):
    _FORKING.set_forkserver_preload([__name__, "provael.policies.pocket.policy"])
    with mock.patch.dict(os.environ, ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}):
        forkserver.ensure_running()
    forking = SimpleNamespace(**vars(subprocess) | {"Popen": _Forked})
    monkeypatch.setattr(worker_process, "subprocess", forking)


class _Forked:
    """As much of `Popen` as a `WorkerProcess` uses."""

    def __init__(self, command, pass_fds, env, **others):
        lifeline, self._stdin = multiprocessing.Pipe(duplex=False)
        with lifeline, Connection(os.dup(pass_fds[0])) as pipe:
            self._process = _FORKING.Process(target=_serve, args=(command, pipe, lifeline, env))
            self._process.start()

    @property
    def returncode(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)

    def kill(self):
        self._process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stdin.close()
        self._process.join()


def _serve(command, pipe, lifeline, environment):
    os.setpgid(0, 0)
    os.dup2(lifeline.fileno(), 0)
    os.environ.clear()
    os.environ.update(environment)
    sys.orig_argv = command
    worker.serve(pipe)
