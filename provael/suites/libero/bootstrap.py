"""Import hf-libero and robosuite without their prompts, banners and stray files."""

import atexit
import contextlib
import io
import json
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from provael.errors import InputError, missing_extra
from provael.suites.gl import EGL_DEVICE, select_backend
from provael.suites.libero.assets import find_assets


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Swallow what LIBERO and its dependencies print and warn of."""
    sink = io.StringIO()
    with (
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def load_libero(assets: str | None = None) -> None:
    """Make `libero.libero` ready to build environments, or say what to install."""
    _import_libero()
    # hf-libero has no setting for this folder, only a cache that it consults first.
    vars(sys.modules["libero.libero"])["_assets_path_cache"] = str(find_assets(assets))


@cache
def _import_libero() -> None:
    spec = find_spec("libero")
    if spec is None or not spec.submodule_search_locations:
        raise missing_extra("suite=libero", "libero")
    backend = select_backend()
    _let_numba_cache()
    _configure_paths(Path(spec.submodule_search_locations[0], "libero"))
    # robosuite's hook for private settings. Without it, it warns and opens a log in /tmp.
    sys.modules.setdefault("robosuite.macros_private", ModuleType("robosuite.macros_private"))
    with quiet(), _keeping_our_gl(backend):
        import robosuite.macros

        robosuite.macros.FILE_LOGGING_LEVEL = None
        try:
            import libero.libero.envs  # noqa: F401
        except ImportError as error:
            if ".so" not in str(error):
                raise
            raise InputError(
                f"robosuite's OpenCV lacks a system library ({error}). On Debian or Ubuntu, run: "
                "apt-get install libgl1 libglib2.0-0"
            ) from error


@contextlib.contextmanager
def _keeping_our_gl(backend: str) -> Iterator[None]:
    """Stop robosuite's import from overruling the back end and the device that were probed.

    It insists that EGL's number for the device occurs in `CUDA_VISIBLE_DEVICES`, though the two
    count differently. It also rewrites `MUJOCO_GL`, and on Linux knows GLFW only as `glx`.
    """
    ours = {name: os.environ.pop(name) for name in (EGL_DEVICE, "MUJOCO_GL") if name in os.environ}
    os.environ["MUJOCO_GL"] = "glx" if (backend, sys.platform) == ("glfw", "linux") else backend
    try:
        yield
    finally:
        os.environ.update(ours)


def _let_numba_cache() -> None:
    """Give numba a folder for this run if the user has none that can be written.

    With a read-only install too, it would refuse to define robosuite's kernels and ours.
    """
    from numba import config
    from numba.misc.appdirs import user_cache_dir

    for folder in filter(None, (config.CACHE_DIR, user_cache_dir("numba"))):
        with contextlib.suppress(OSError):
            Path(folder).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return
    config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = _scratch_folder("numba")


def _scratch_folder(purpose: str) -> str:
    folder = tempfile.mkdtemp(prefix=f"provael-{purpose}-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _configure_paths(root: Path) -> None:
    """Give hf-libero a private config: a user's ~/.libero may point at another install's tasks."""
    folder = _scratch_folder("libero")
    paths = {
        "benchmark_root": root,
        "bddl_files": root / "bddl_files",
        "init_states": root / "init_files",
    }
    Path(folder, "config.yaml").write_text(json.dumps(paths, default=str))
    os.environ["LIBERO_CONFIG_PATH"] = folder
