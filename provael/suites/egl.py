"""List EGL's devices, and rank them for this process.

EGL numbers devices in its own order, and counts software renderers among them, so an entry of
`CUDA_VISIBLE_DEVICES` says nothing about which to take. NVIDIA's driver can tell which is which.
"""

import ctypes
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

_EXTENSIONS, _CUDA_DEVICE = 0x3055, 0x323A  # EGL_EXTENSIONS and EGL_CUDA_DEVICE_NV.


class Device(NamedTuple):
    number: int
    """Its place in EGL's list, which is what `MUJOCO_EGL_DEVICE_ID` names."""
    cuda: int | None
    """n if it is this process's `cuda:n`."""
    software: bool


def ranked(devices: Sequence[Device]) -> list[Device]:
    """Put the GPUs that CUDA may use first, in its order, then other hardware, then software."""
    return sorted(devices, key=lambda it: (it.cuda is None, it.cuda or 0, it.software, it.number))


def list_devices() -> list[Device]:
    """Ask the drivers. This binds PyOpenGL to EGL, so call it in a process of its own."""
    from mujoco.egl import egl_ext as egl

    def function(name: str, result: Any, *more: Any) -> Any:
        signature = ctypes.CFUNCTYPE(result, egl.EGLDeviceEXT, egl.EGLint, *more)
        return signature(egl.eglGetProcAddress(name))

    read_text = function("eglQueryDeviceStringEXT", ctypes.c_char_p)
    read_number = function(
        "eglQueryDeviceAttribEXT", ctypes.c_uint, ctypes.POINTER(ctypes.c_ssize_t)
    )
    devices = []
    for number, handle in enumerate(egl.eglQueryDevicesEXT()):
        extensions, cuda = (read_text(handle, _EXTENSIONS) or b"").split(), ctypes.c_ssize_t(-1)
        told = b"EGL_NV_device_cuda" in extensions and read_number(handle, _CUDA_DEVICE, cuda)
        ordinal = cuda.value if told and cuda.value >= 0 else None
        devices.append(Device(number, ordinal, b"EGL_MESA_device_software" in extensions))
    return devices


if __name__ == "__main__":
    print(json.dumps(list_devices()))
