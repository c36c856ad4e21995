"""`provael doctor`: check what a run depends on, and say how to mend each fault."""

import argparse
import platform
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from provael.errors import InputError, ProvaelError, missing_extra
from provael.suites import MUJOCO_PIN
from provael.version import TOOL_VERSION

_CORE = ("torch", "numpy", "hydra-core", "pydantic", "mlflow")
_EXTRAS = {
    "libero": "hf-libero",
    "lerobot": "lerobot",
    "metaworld": "metaworld",
    "gym": "gymnasium",
    "pusht": "gym-pusht",
    "aloha": "gym-aloha",
    "dataset": "datasets",
    "openpi": "websockets",
    "vla-eval": "websockets",
    "ray": "hydra-ray-launcher",
    "slurm": "hydra-submitit-launcher",
}
_MODULES = {
    "lerobot": ["lerobot.policies.factory"],
    "openpi": ["msgpack", "websockets.sync.client"],
    "vla-eval": ["msgpack", "websockets.sync.client"],
    "slurm": ["submitit"],
}
"""What a run imports of an extra. LIBERO is tried by playing it."""


class _AbsentError(Exception):
    """Something optional is not there, which is no fault."""


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael doctor", description="Check the set-up. It exits with 1 if a part is broken."
    )
    parser.add_argument("--device", default="auto", help="as in policy.device")
    parser.add_argument("--uri", help="as in tracking.uri")
    parser.add_argument("--experiment", help="as in tracking.experiment")
    args = parser.parse_args(arguments)
    checks: dict[str, Callable[[], str]] = {
        "versions": _versions,
        "mujoco": _mujoco,
        **{f"extra {extra}": partial(_extra, extra) for extra in _EXTRAS},
        "GL": _gl,
        "assets": _assets,
        "device": partial(_device, args.device),
        "tracking": partial(_tracking, args.uri, args.experiment),
        **{f"play {suite}": partial(_play, suite, args.device) for suite in ("reach", "libero")},
    }
    broken = False
    for name, check in checks.items():
        try:
            if broken and name.startswith("play"):
                raise _AbsentError("Not tried. First mend what is broken above.")
            status, finding = "ok", check()
        except _AbsentError as error:
            status, finding = "absent", str(error)
        except ProvaelError as error:
            status, finding, broken = "BROKEN", str(error), True
        print(f"{status:<7}{name:<17}{finding}", flush=True)
    return int(broken)


def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _versions() -> str:
    if missing := [package for package in _CORE if not _installed(package)]:
        raise InputError(f"{missing[0]} is missing. In a clone of the project, run: pip install .")
    packages = (f"{package} {_installed(package)}" for package in _CORE)
    return ", ".join([f"provael {TOOL_VERSION}", f"Python {platform.python_version()}", *packages])


def _mujoco() -> str:
    if (found := _installed("mujoco")) != MUJOCO_PIN:
        raise InputError(
            f"{found}: later releases draw LIBERO darker, and the shipped calibrations need "
            f"{MUJOCO_PIN}. Run: pip install mujoco=={MUJOCO_PIN}"
        )
    return MUJOCO_PIN


def _extra(extra: str) -> str:
    if (found := _installed(_EXTRAS[extra])) is None:
        raise _AbsentError(missing_extra("To use it, provael", extra))
    try:
        with warnings.catch_warnings(action="ignore"):
            for module in _MODULES.get(extra, ()):
                import_module(module)
    except Exception as error:  # A broken install can raise anything.
        raise InputError(f"It is installed, but does not import: {error!r:.200}") from error
    return f"{_EXTRAS[extra]} {found}"


def _gl() -> str:
    from provael.suites.gl import select_backend

    try:
        return select_backend()
    except InputError as error:
        if _installed("hf-libero") or _installed("metaworld"):
            raise
        raise _AbsentError(f"reach and humanoid need none. {error}") from error


def _assets() -> str:
    from provael.suites.libero.assets import find_assets

    if not _installed("hf-libero"):
        raise _AbsentError("Only the libero extra needs any.")
    return str(find_assets())


def _device(device: str) -> str:
    from provael.policies.devices import resolve_device, unusable_gpu
    from provael.support.machine import free_ram, usable_cores

    if device == "auto" and (trouble := unusable_gpu()):
        raise InputError(f"{trouble} To check the rest, add --device cpu.")
    room = f"{usable_cores()} core(s), {free_ram() / 2**30:.1f} GiB of free RAM"
    return f"{resolve_device(device)}, {room}"


def _tracking(uri: str | None, experiment: str | None) -> str:
    from provael.tracking import check_store

    return check_store(uri, experiment)


def _play(suite: str, device: str) -> str:
    """Play two steps of the bundled policy, through a worker, just as a run does."""
    from provael.config import RunConfig
    from provael.launching.launch import launched
    from provael.runner import execute

    if suite == "libero" and not _installed("hf-libero"):
        raise _AbsentError("It needs the libero extra.")
    short = ("attack=none", "protocol=v1", "tasks=0", "seeds=1", "horizon=2", "workers=1")
    with launched("config", [f"suite={suite}", f"policy.device={device}", *short]) as launch:
        config = launch.checked(RunConfig)
    with tempfile.TemporaryDirectory() as folder:
        execute(config, Path(folder), lambda finished, total: None)
    return "pocket took two steps, and the report was written"
