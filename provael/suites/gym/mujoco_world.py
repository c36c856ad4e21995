"""The MuJoCo model inside an environment: its points, its masses and its friction."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from provael.arrays import Floats, random_sign
from provael.errors import InputError, unknown
from provael.records.changes import SceneChange

_FREE_CAMERA = -1


@dataclass(frozen=True)
class MujocoWorld:
    """An environment's own `MjModel` and `MjData`."""

    model: Any
    data: Any

    @classmethod
    def inside(cls, env: Any) -> "MujocoWorld | None":
        """Find them in the environment, or in the one that it wraps, as lerobot's do."""
        if (mujoco := sys.modules.get("mujoco")) is None:
            return None
        inner = getattr(env, "_env", None)
        for holder in (env, inner, getattr(inner, "physics", None)):
            held = (getattr(holder, name, None) for name in ("model", "data"))
            model, data = (getattr(each, "ptr", each) for each in held)  # dm_control wraps them.
            if isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData):
                return cls(model, data)
        return None

    @property
    def changes(self) -> tuple[str, ...]:
        """Friction is among them only if some surfaces can rub."""
        model = self.model
        kinds = set(zip(model.geom_contype, model.geom_conaffinity, model.geom_condim, strict=True))
        rubs = any(a[0] & b[1] and max(a[2], b[2]) > 1 for a in kinds for b in kinds)
        return ("mass", "friction") if rubs or (model.pair_dim > 1).any() else ("mass",)

    def scene(self) -> list[Floats]:
        """Return the arrays in which a reset may have drawn the scene."""
        model, data = self.model, self.data
        return [data.qpos, data.qvel, model.body_pos, model.body_quat, model.site_pos]

    def locator(self, name: str) -> Callable[[], Floats]:
        """Return a function that gives the position of a body, or else of a site."""
        model = self.model
        bodies = [model.body(index).name for index in range(model.nbody)]
        sites = [model.site(index).name for index in range(model.nsite)]
        if name == bodies[0]:
            raise InputError(f"suite.watch={name} never moves. Name a part of the robot.")
        if name in bodies:
            return self.data.body(name).xpos.copy  # type: ignore[no-any-return]
        if name in sites:
            return self.data.site(name).xpos.copy  # type: ignore[no-any-return]
        raise unknown("body or site in suite.watch,", name, filter(None, bodies[1:] + sites))

    def follow_with(self, renderer: Any) -> None:
        """Swap Gymnasium's free camera, which a running robot leaves, for the model's `track`."""
        cameras = [self.model.camera(index).name for index in range(self.model.ncam)]
        if "track" in cameras and getattr(renderer, "camera_id", None) == _FREE_CAMERA:
            renderer.camera_id = cameras.index("track")

    def alter(self, change: SceneChange) -> None:
        """Double or halve all masses, or all sliding friction, `change.strength` times over."""
        import mujoco

        model, factor = self.model, 2.0 ** (random_sign(change.seed) * change.strength)
        if change.kind == "friction":
            model.geom_friction[:, 0] *= factor
            model.pair_friction[:, :2] *= factor
            return
        model.body_mass *= factor
        model.body_inertia *= factor
        # This updates all that follows from the masses. It overwrites the data that it is given,
        # and the sizes by which cameras draw the scene.
        sizes = model.stat.extent, model.stat.meansize, model.stat.center.copy()
        mujoco.mj_setConst(model, mujoco.MjData(model))
        model.stat.extent, model.stat.meansize, model.stat.center = sizes
