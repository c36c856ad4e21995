"""Find an OpenGL back end, and for EGL a device, that can render off screen."""

import contextlib
import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path

from provael.errors import InputError
from provael.suites import egl

EGL_DEVICE = "MUJOCO_EGL_DEVICE_ID"
_PROBE = """
import mujoco
model = mujoco.MjModel.from_xml_string("<mujoco/>")
with mujoco.Renderer(model, 8, 8) as renderer:
    renderer.render()
"""
_INSTALL = (
    "On Debian or Ubuntu, run: apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri "
    "(for EGL), or apt-get install libosmesa6 (for OSMesa)."
)
_THROUGH_GLFW = ("cgl", "glx")  # robosuite opens GLFW for these, and gymnasium rejects the names.
# What a process hands down to its children.
_PROBED = "PROVAEL_PROBED_GL"  # The circumstances of its probe. In the same, they need none.
_CHOSEN = "PROVAEL_CHOSEN_EGL_DEVICE"  # That the device was our choice, so theirs may differ.


@cache
def select_backend() -> str:
    """Choose a back end and a device, and export them for MuJoCo, robosuite and gymnasium.

    A user's `MUJOCO_GL` and `MUJOCO_EGL_DEVICE_ID` are honoured. A child process keeps its
    parent's back end, but chooses the device again if it was given other GPUs.

    Each candidate is tried in a child process: PyOpenGL binds to one platform for the life of a
    process, and a bad driver can crash it.
    """
    if os.environ.get(_PROBED) == _circumstances():
        return os.environ["MUJOCO_GL"]
    asked = os.environ.get("MUJOCO_GL", "").strip().lower()
    device = os.environ.get(EGL_DEVICE, "").strip()
    device = "" if device == os.environ.get(_CHOSEN) else device
    failures = []
    for name, settings in _candidates(asked, device):
        probe = _run(settings, "-c", _PROBE)
        if probe.returncode == 0:
            os.environ.update(settings)
            os.environ[_PROBED] = _circumstances()
            return settings["MUJOCO_GL"]
        traceback = probe.stderr.partition("Exception ignored in")[0]  # A finaliser's is no cause.
        last_line = traceback.strip().rpartition("\n")[2]
        failures.append(f"{name}: {last_line or f'exit status {probe.returncode}'}")
    named = [f"{k}={v}" for k, v in {"MUJOCO_GL": asked, EGL_DEVICE: device}.items() if v]
    advice = f"Unset {' and '.join(named)} to let provael choose. " if named else ""
    raise InputError(
        f"Rendering needs OpenGL, and none works ({'; '.join(failures)}). {advice}{_INSTALL}"
    )


@cache
def prefer_working_backend() -> None:
    """Select a back end for a simulator that may need none. If it does, it will say so itself.

    Such a simulator may draw before the policy is loaded. Triton, which torch imports late, has an
    LLVM of its own, and crashes if it is loaded after that of Mesa's software renderer.
    """
    with contextlib.suppress(ImportError, OSError):
        if "libLLVM" not in Path("/proc/self/maps").read_text():  # Else it is too late already.
            import_module("triton")
    with contextlib.suppress(InputError):
        select_backend()


def backends_to_try(asked: str, device: str, system: str) -> list[str]:
    """Name back ends as every simulator understands them. `system` is as in `sys.platform`."""
    if asked:
        return ["glfw" if asked in _THROUGH_GLFW else asked]
    if system != "linux":
        return ["glfw"]
    return ["egl"] if device else ["egl", "osmesa"]


def _candidates(asked: str, device: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the name and the environment variables of each way to render, best first."""
    for backend in backends_to_try(asked, device, sys.platform):
        # Mesa's software renderer would start a thread per core in each of our per-core workers.
        settings = {"MUJOCO_GL": backend, "LP_NUM_THREADS": os.environ.get("LP_NUM_THREADS", "0")}
        if backend in ("egl", "osmesa"):
            settings["PYOPENGL_PLATFORM"] = backend
        if backend != "egl":
            yield backend, settings
            continue
        # Always name a device, or robosuite takes CUDA_VISIBLE_DEVICES for one.
        for number in [device] if device else _egl_devices(settings):
            chosen = {EGL_DEVICE: number, _CHOSEN: "" if device else number}
            yield f"egl device {number}", settings | chosen


def _egl_devices(settings: Mapping[str, str]) -> list[str]:
    """Return their numbers, best first. If EGL lists none, a probe of the first will say why."""
    listing = _run(settings, egl.__file__)
    rows = json.loads(listing.stdout.splitlines()[-1]) if listing.returncode == 0 else []
    return [str(each.number) for each in egl.ranked([egl.Device(*row) for row in rows])] or ["0"]


def _run(settings: Mapping[str, str], *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-P", *arguments],
        env={**os.environ, **settings},
        capture_output=True,
        text=True,
        check=False,
    )


def _circumstances() -> str:
    """All that a probe's answer depends on. A cluster's jobs inherit it on other machines."""
    names = ("MUJOCO_GL", "PYOPENGL_PLATFORM", EGL_DEVICE, "CUDA_VISIBLE_DEVICES")
    return json.dumps([platform.node(), *map(os.environ.get, names)])
