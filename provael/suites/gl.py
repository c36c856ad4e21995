"""Find an OpenGL back end that can render off screen."""

import os
import subprocess
import sys
from functools import cache

from provael.errors import InputError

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
_PROBED = "PROVAEL_PROBED_GL"  # Lets worker processes skip the probe.


@cache
def select_backend() -> str:
    """Choose a back end, honouring `MUJOCO_GL`, and export it for MuJoCo and robosuite.

    Each candidate is tried in a child process: PyOpenGL binds to one platform for the life of a
    process, and a bad driver can crash it.
    """
    asked = os.environ.get("MUJOCO_GL", "").strip().lower()
    if asked and asked == os.environ.get(_PROBED):
        return asked
    automatic = ["egl", "osmesa"] if sys.platform == "linux" else ["cgl"]
    failures = []
    for backend in [asked] if asked else automatic:
        settings = {"MUJOCO_GL": backend, _PROBED: backend}
        if backend in ("egl", "osmesa"):
            settings["PYOPENGL_PLATFORM"] = backend
        # Mesa's software renderer would start a thread per core in each of our per-core workers.
        settings["LP_NUM_THREADS"] = os.environ.get("LP_NUM_THREADS", "0")
        probe = subprocess.run(
            [sys.executable, "-c", _PROBE],
            env=os.environ | settings,
            capture_output=True,
            text=True,
            check=False,
        )
        if probe.returncode == 0:
            os.environ.update(settings)
            return backend
        last_line = probe.stderr.strip().rpartition("\n")[2]
        failures.append(f"{backend}: {last_line or f'exit status {probe.returncode}'}")
    advice = f"Unset MUJOCO_GL={asked} to let provael choose. " if asked else ""
    raise InputError(
        f"Rendering needs OpenGL, and none works ({'; '.join(failures)}). {advice}{_INSTALL}"
    )
