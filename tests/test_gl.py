"""LIBERO renders wherever CUDA is pointed, and where nothing can be written."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, journal

from provael.suites.egl import Device, ranked
from provael.suites.gl import backends_to_try

pytest.importorskip("libero")

UUID = "GPU-5e3c1a52-7b1d-4f0e-9a66-2d8c4b7f9e13"
SELECT = "from provael.suites.gl import select_backend; print(select_backend())"
# The context that LIBERO draws in, without the seconds that it takes to build a task.
CONTEXT = """
from provael.suites.libero.bootstrap import load_libero
load_libero()
from robosuite.utils.binding_utils import MjRenderContextOffscreen, MjSim
world = '<worldbody><light pos="0 0 1"/><geom size="1" pos="0 0 -3"/><camera/></worldbody>'
sim = MjSim.from_xml_string(f"<mujoco>{world}</mujoco>")
context = MjRenderContextOffscreen(sim, device_id=-1)
context.render(16, 16, camera_id=0)
print(context.read_pixels(16, 16).any())
"""


def python(script, *before, **environment):
    """Run `script` as a user would, who has inherited no choice of ours."""
    ours = ("MUJOCO_", "PYOPENGL_", "PROVAEL_PROBED", "PROVAEL_CHOSEN", "NUMBA_CACHE", "XDG_CACHE")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command = [*before, sys.executable, "-c", script]
    return subprocess.run(command, env=clean | environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def exported():
    """What a parent that sees every GPU hands down to its workers."""
    done = python(f"{SELECT}; import json, os; print(json.dumps(dict(os.environ)))")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("visible", ["", "-1", "1"])
def test_libero_draws_whatever_cuda_may_see(visible):
    done = python(CONTEXT, CUDA_VISIBLE_DEVICES=visible)
    assert done.stdout.split() == ["True"], done.stderr


def test_libero_plays_under_the_local_launcher(tmp_path):
    pytest.importorskip("submitit")
    arguments = [
        *("-m", "+suite=libero", "launcher=local", "protocol=v1_pinned", "attack=none", "tasks=0"),
        *("seeds=1", "horizon=2", "tracking.enabled=false", f"hydra.sweep.dir={tmp_path}"),
    ]
    done = python(f"from provael.cli import main; raise SystemExit(main({arguments}))")
    assert done.returncode == 0, done.stderr
    assert [episode["fault"] for episode in journal(tmp_path / "0")] == [None]


def test_a_worker_with_a_gpu_of_its_own_chooses_its_device_again(exported):
    if exported["MUJOCO_GL"] != "egl":
        pytest.skip("EGL does not work here")
    # As if the parent had chosen a device that is none of this worker's.
    parents = {"MUJOCO_EGL_DEVICE_ID": "99", "PROVAEL_CHOSEN_EGL_DEVICE": "99"}
    done = python(CONTEXT, **exported | parents | {"CUDA_VISIBLE_DEVICES": UUID})
    assert done.stdout.split() == ["True"], done.stderr


def test_a_worker_like_its_parent_does_not_probe_again(exported):
    script = f"import sys; sys.executable = 'no probe could start'; {SELECT}"
    assert python(script, **exported).stdout.split() == [exported["MUJOCO_GL"]]
    assert python(script, **exported | {"CUDA_VISIBLE_DEVICES": UUID}).returncode == 1


def test_a_device_that_the_user_names_is_never_swapped_for_another():
    done = python(SELECT, MUJOCO_EGL_DEVICE_ID="99")
    assert "InputError" in done.stderr
    assert "Unset MUJOCO_EGL_DEVICE_ID=99" in done.stderr


def test_the_gpu_that_cuda_uses_comes_first_and_software_last():
    kinds = [(None, True), (None, False), (1, False), (0, False), (None, False)]
    devices = [Device(number, *kind) for number, kind in enumerate(kinds)]
    assert [device.number for device in ranked(devices)] == [3, 2, 1, 4, 0]


@pytest.mark.parametrize("asked", ["", "cgl"])
def test_macos_gets_a_back_end_that_gymnasium_knows(asked):
    rendering = pytest.importorskip("gymnasium.envs.mujoco.mujoco_rendering")
    (backend,) = backends_to_try(asked, "", "darwin")
    assert backend in rendering._ALL_RENDERERS


def test_libero_loads_with_a_read_only_install_and_home(tmp_path):
    private = ("unshare", "--map-root-user", "--mount")
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    home.mkdir()
    scratch.mkdir()
    seal = 'for _ in 1 2 3; do mount -o bind,ro "$1" "$1" || exit; shift; done; exec "$@"'
    sealed = (*private, "sh", "-c", seal, "sh", sys.prefix, ROOT / "provael", home)
    script = f"""{CONTEXT}
import os, numpy, provael.suites.libero.sieve
from robosuite.utils.transform_utils import quat2mat
print(quat2mat(numpy.array([0.0, 0, 0, 1])).trace(), os.access(os.environ["HOME"], os.W_OK))
"""
    done = python(script, *sealed, HOME=str(home), TMPDIR=str(scratch))
    assert done.stdout.split() == ["True", "3.0", "False"], done.stderr
    assert not list(scratch.glob("provael-*"))
