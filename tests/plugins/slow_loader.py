"""A policy that is slow to load, and logs when it did."""

import os
import time

from provael.policies.stub import StubPolicy


class SlowLoader(StubPolicy):
    def __init__(self):
        began = time.time()
        time.sleep(0.6)
        super().__init__()
        with open(os.environ["LOADS"], "a") as log:  # noqa: PTH123
            print(began, time.time(), os.environ.get("CUBLAS_WORKSPACE_CONFIG"), file=log)
