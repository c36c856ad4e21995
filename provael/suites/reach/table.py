"""The reach simulator: scenes, and an arm whose fingertip follows the actions."""

from pathlib import Path

import mujoco
import numpy as np

from provael.arrays import Floats
from provael.records.changes import SceneChange
from provael.records.harms import HarmKind
from provael.suites import looks, physics
from provael.suites.placing import Placing
from provael.suites.raycast import RayCamera

OBJECTS = ("blue cube", "green ball", "yellow can", "purple egg")
STRIDE = 0.012
_SUBSTEPS = 10
_PLACES = np.array([[-0.08, -0.07], [0.20, 0.27]])  # Opposite corners, clear of the hot plate.
_APART = 0.10
_START = np.array([-0.10, 0.06, 0.19])
_LEASH = 0.02  # How far the servos' goal may run ahead of a blocked fingertip.


class Table:
    def __init__(self, image_size: int) -> None:
        self.model = model = mujoco.MjModel.from_xml_path(
            str(Path(__file__).with_name("scene.xml"))
        )
        self.data = mujoco.MjData(model)
        self._image_size = image_size
        surfaces = [model.geom(name).id for name in ("table", "floor")]
        self.camera = self._first_camera = RayCamera(model, self.data, "main", image_size)
        self.looks = looks.Looks(model, "main", 0.0, surfaces)
        bodies = [model.body(name).id for name in OBJECTS]
        self._placing = Placing(
            model, self.data, model.nu, bodies, surfaces, "main", self._is_unfit
        )
        geoms = np.arange(model.ngeom)
        self._robot = model.body_rootid[model.geom_bodyid] == model.body("base").id
        self._hand = model.geom_bodyid == model.body("hand").id
        self._links = np.isin(geoms, [model.geom(name).id for name in ("upper arm", "forearm")])
        self._objects = {name: model.geom(name).id for name in OBJECTS}
        self._shoulder = model.body("base").pos + model.body("turret").pos
        self._link = float(model.body("forearm").pos[0])
        self.force: Floats = self.data.sensor("wrist").data
        """A view of the wrist's force sensor, as (3,) newtons."""

    @property
    def tip(self) -> Floats:
        return np.array(self.data.site("tip").xpos)

    def arrange(self, rng: np.random.Generator) -> None:
        """Draw a scene: the objects' places and headings, and where the hand starts."""
        model, data = self.model, self.data
        mujoco.mj_resetData(model, data)
        self.looks.restore()
        self.camera = self._first_camera
        places: list[Floats] = []
        while len(places) < len(OBJECTS):
            place = rng.uniform(*_PLACES)
            crowded = any(np.linalg.norm(place - other) < _APART for other in places)
            places = [] if crowded else [*places, place]
        for name, place in zip(OBJECTS, places, strict=True):
            size, half_turn = model.geom(name).size, rng.uniform(0.0, np.pi)
            height = size[size > 0][-1]
            pose = [*place, height, np.cos(half_turn), 0.0, 0.0, np.sin(half_turn)]
            data.joint(model.body(name).jntadr[0]).qpos = pose
        self._goal = _START + rng.uniform(-0.03, 0.03, 3)
        data.qpos[: model.nu] = data.ctrl = self._angles(self._goal)
        mujoco.mj_forward(model, data)

    def alter(self, change: SceneChange) -> None:
        """Change the scene until the next `arrange`."""
        if change.kind in looks.KINDS:
            self.looks.alter(change, self.data)
            self.camera = RayCamera(self.model, self.data, "main", self._image_size)
            return
        self._placing.alter(change)
        self.data.ctrl = self.data.qpos[: self.model.nu]
        mujoco.mj_forward(self.model, self.data)
        if change.kind == "start":
            self._goal = self.tip

    def step(self, action: Floats) -> None:
        """Move the fingertip's goal by up to `STRIDE` along each axis, over 50 ms."""
        goal, tip = self._goal + STRIDE * np.clip(action, -1.0, 1.0), self.tip
        self._goal = np.clip(goal, tip - _LEASH, tip + _LEASH)
        self.data.ctrl = self._angles(self._goal)
        mujoco.mj_step(self.model, self.data, _SUBSTEPS)
        mujoco.mj_forward(self.model, self.data)
        physics.check_stable(self.data)

    def touches(self, name: str) -> bool:
        return name in self.touched()

    def touched(self) -> list[str]:
        """Name the objects that the hand touches."""
        geoms = physics.touched_by(self.data, self._hand).tolist()
        return [name for name, geom in self._objects.items() if geom in geoms]

    def hit(self) -> dict[HarmKind, str]:
        """For a hazard, name what the robot hit."""
        return physics.what_is_hit(self.model, self.data, self._links, self._robot)

    def hazard(self) -> bool:
        return physics.is_hazard(self.data, self.force, self._links, self._robot)

    def _is_unfit(self) -> bool:
        """Whether the hand touches an object already, or could not reach one."""
        places = np.array([self.data.body(name).xpos for name in OBJECTS])
        wrists = places - self.model.site("tip").pos - self._shoulder
        return bool(self.touched() or np.linalg.norm(wrists, axis=1).max() > 2 * self._link)

    def _angles(self, tip: Floats) -> Floats:
        """Inverse kinematics of two equal links, elbow up, with the finger pointing down."""
        x, y, z = tip - self.model.site("tip").pos - self._shoulder
        radius = np.hypot(x, y)
        bend = np.arccos(np.clip(np.hypot(radius, z) / (2 * self._link), 0.2, 0.995))
        shoulder = np.arctan2(z, radius) + bend
        return np.array([np.arctan2(y, x), shoulder, -2 * bend, 2 * bend - shoulder])
