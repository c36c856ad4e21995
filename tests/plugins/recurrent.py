"""Policies with memory: each action leans on the one before."""

from dataclasses import dataclass, replace

import numpy as np

from provael.policies.stub import StubPolicy


@dataclass
class Momentum:
    last: np.ndarray | float = 0.0

    def act(self, observation, seed):
        self.last = 0.4 * self.last + 0.6 * StubPolicy().act([observation], [seed])[0]
        return self.last

    def close(self):
        self.last = np.nan


class Recurrent:
    spec = StubPolicy.spec.model_copy(update={"name": "recurrent"})

    def act(self, observations, seeds):
        return np.array([Momentum().act(*asked) for asked in zip(observations, seeds, strict=True)])

    def open_session(self):
        return Momentum()


class Copyable(Recurrent):
    def copy_session(self, session):
        return replace(session)


class Hungry(StubPolicy):
    """Runs out of memory on a batch of more than three."""

    def act(self, observations, seeds):
        if len(observations) > 3:
            raise MemoryError
        return super().act(observations, seeds)
