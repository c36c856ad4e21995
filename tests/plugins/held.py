"""A policy that a test can hold up in the middle of a run."""

import time
from pathlib import Path

from provael.policies.stub import StubPolicy


class Held(StubPolicy):
    """It waits on the cone's task while the file `hold` is there, or breaks if that has text."""

    def act(self, observations, seeds):
        while "cone" in observations[0].instruction and (hold := Path("hold")).exists():
            if hold.stat().st_size:
                raise MemoryError
            time.sleep(0.05)
        return super().act(observations, seeds)
