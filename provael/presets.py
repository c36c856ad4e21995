"""Compose configs from `conf/`, and leave any Hydra app that is running around us as it was."""

import contextlib
from collections.abc import Iterator
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.version import VersionBase
from omegaconf import OmegaConf

from provael.groups import CONF
from provael.records.run import Settings


def arms_of(choice: str) -> dict[str, Settings]:
    """Return the settings of each arm that `attack=CHOICE` plays."""
    with hydra_to_ourselves():
        composed = compose("config", [f"attack={choice}"])
        arms: Any = OmegaConf.to_container(composed.attack, resolve=True)
    return dict(arms)


@contextlib.contextmanager
def hydra_to_ourselves() -> Iterator[None]:
    """Have Hydra compose from `conf/`."""
    with hydra_set_aside(), initialize_config_dir(str(CONF), version_base="1.3"):
        yield


@contextlib.contextmanager
def hydra_set_aside() -> Iterator[None]:
    """Set aside Hydra's global state, which is another app's if we are called from inside one."""
    theirs = dict(Singleton._instances)
    for kind in (GlobalHydra, HydraConfig, JobRuntime, VersionBase):
        Singleton._instances.pop(kind, None)
    try:
        yield
    finally:
        for kind in (GlobalHydra, HydraConfig, JobRuntime, VersionBase):
            Singleton._instances.pop(kind, None)
        Singleton._instances.update(theirs)
