"""Compose configs from `conf/`, and leave any Hydra app that is running around us as it was."""

import contextlib
import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra import compose, version
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_automatic_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from omegaconf import OmegaConf

from provael.records.run import Settings
from provael.settings.groups import CONF
from provael.settings.plug_ins import PROCESS_LOCK

_PLUG_INS = "command-line"
"""Hydra's name for the source of configs that `--config-dir` adds."""


def arms_of(choice: str) -> dict[str, Settings]:
    """Return the settings of each arm that `attack=CHOICE` plays."""
    with hydra_to_ourselves():
        composed = compose("config", [f"attack={choice}"])
        arms: Any = OmegaConf.to_container(composed.attack, resolve=True)
    return dict(arms)


def offer_choice(group: str, name: str, settings: Settings) -> None:
    """Let `GROUP=NAME` choose settings that a run stored."""
    ConfigStore.instance().store(name, _as_text(settings), group=group, package=group)


def plug_in_folder() -> str | None:
    """Return the folder of plug-ins of the job that Hydra is running, if it has one."""
    sources = HydraConfig.get().runtime.config_sources
    return next((source.path for source in sources if source.provider == _PLUG_INS), None)


@contextlib.contextmanager
def hydra_to_ourselves(
    config_path: str | None = None, config_dir: str | Path | None = None
) -> Iterator[Hydra]:
    """Have Hydra compose from `conf/` or `config_path`, and from the plug-ins in `config_dir`."""
    with hydra_set_aside():
        version.setbase("1.3")
        search = create_automatic_config_search_path(__file__, None, config_path or str(CONF))
        if config_dir:
            address = f"file://{Path(config_dir).expanduser().resolve()}"
            search.prepend(_PLUG_INS, address, SearchPathQuery(provider="schema"))
        yield Hydra.create_main_hydra2("provael", search)


@contextlib.contextmanager
def hydra_set_aside() -> Iterator[None]:
    """Set aside Hydra's global state, which is another app's if we are called from inside one."""
    with PROCESS_LOCK:
        Plugins.instance()  # Launchers store their configs only once, so that must come first.
        theirs, store = dict(Singleton._instances), ConfigStore.instance()
        stored, store.repo = store.repo, {key: copy.copy(each) for key, each in store.repo.items()}
        for kind in (GlobalHydra, HydraConfig, JobRuntime, version.VersionBase):
            Singleton._instances.pop(kind, None)
        try:
            yield
        finally:
            Singleton._instances, store.repo = theirs, stored


def _as_text(settings: Any) -> Any:
    """Escape `${`, which was resolved once already."""
    if isinstance(settings, dict):
        return {key: _as_text(value) for key, value in settings.items()}
    if isinstance(settings, list):
        return list(map(_as_text, settings))
    return settings.replace("${", "\\${") if isinstance(settings, str) else settings
