"""Find and build a Gymnasium environment by its id, or say why that cannot be done."""

import contextlib
import copy
import inspect
import io
import warnings
from collections.abc import Mapping
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from provael.errors import InputError
from provael.suites.gl import prefer_working_backend

Environment = gymnasium.Env[Any, Any]


def find(name: str) -> EnvSpec:
    """Look up `ID` or `module:ID`.

    An id that is not yet known is looked for again, after importing the package that its namespace
    names, or with no namespace, Gymnasium-Robotics.
    """
    module, _, key = name.rpartition(":")
    if not module and key not in gymnasium.registry:
        likely = key.partition("/")[0] if "/" in key else "gymnasium_robotics"
        module = likely if likely.isidentifier() and find_spec(likely) else ""
    if module and not _draws_only_when_asked(module):
        prefer_working_backend()
    if module:
        _import(module, name)
    if key not in gymnasium.registry:
        near = get_close_matches(key, gymnasium.registry, n=1, cutoff=0.7)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise InputError(
            f"Gymnasium has no environment {key!r}.{hint} If a package or a module of yours "
            f"registers it, install that, and write suite.id=MODULE:{key}."
        )
    spec = gymnasium.registry[key]
    if spec.additional_wrappers or not _draws_only_when_asked(str(spec.entry_point)):
        prefer_working_backend()
    return spec


def make(spec: EnvSpec, kwargs: Mapping[str, Any], time_limit: int | None) -> Environment:
    """Build it, able to draw if it is asked to. With a `time_limit`, that replaces its own."""
    options: dict[str, Any] = {"disable_env_checker": True, **copy.deepcopy(dict(kwargs))}
    if options.get("render_mode") == "human":
        raise InputError("suite.kwargs.render_mode=human opens windows. Use `provael video`.")
    if time_limit:
        options["max_episode_steps"] = time_limit
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as that a later version exists.
            if _can_draw(spec):
                options.setdefault("render_mode", "rgb_array")
            return gymnasium.make(spec.id, **options)
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise InputError(f"{spec.id} needs a package that is not installed: {error}") from error
    except Exception as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        given = f" with suite.kwargs {dict(kwargs)}" if kwargs else ""
        raise InputError(
            f"Gymnasium cannot make {spec.id}{given}: {type(error).__name__}: {cause}"
        ) from error


def _import(module: str, name: str) -> None:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # Gymnasium-Robotics prints a bulletin.
            import_module(module)
    except ImportError as error:
        raise InputError(
            f"suite.id={name} needs a package that cannot be imported: {error}. Install it, or if "
            "it is your own module, name its folder with --config-dir."
        ) from error


def _draws_only_when_asked(module: str) -> bool:
    """Gymnasium's own robots need no OpenGL, and finding one that works takes a second or two."""
    return module.partition(".")[0] in ("gymnasium", "gymnasium_robotics")


def _can_draw(spec: EnvSpec) -> bool:
    entry = spec.entry_point
    creator = load_env_creator(entry) if isinstance(entry, str) else entry
    metadata = getattr(creator, "metadata", None)
    modes = metadata.get("render_modes", ()) if isinstance(metadata, Mapping) else ()
    takes_a_mode = creator is not None and any(
        parameter.name == "render_mode" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in inspect.signature(creator).parameters.values()
    )
    return "rgb_array" in modes and takes_a_mode and spec.kwargs.get("render_mode") is None
