"""The global random generators of Python, NumPy and torch, from which a user's policy may draw."""

import contextlib
import pickle
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


def snapshot() -> bytes:
    """Return something that changes whenever any of them is drawn from."""
    states = [generator.get_state().numpy() for generator in _of_torch()]
    return pickle.dumps((random.getstate(), np.random.get_state(), states))  # noqa: NPY002


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed them all for the block, and then put them back as they were."""
    with contextlib.ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        for generator in _of_torch():
            undo.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        yield


def _of_torch() -> list[Any]:
    torch = sys.modules.get("torch")
    return [torch.default_generator, *torch.cuda.default_generators] if torch else []
