"""Draw MuJoCo's scenes as it does, but for a rare pixel, and faster on a software renderer.

LIBERO's meshes have some 300,000 triangles, and most are hidden, or too small to touch a sample
point of the frame. MuJoCo draws the backdrop, which is all but the meshes. We then draw those, in
its order and with its GL state, leaving out the triangles that cannot show. While a camera, its
lights and its backdrop stay the same, only the pixels that a changed mesh touches are drawn again.
"""

import ctypes
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

import mujoco
import numpy as np
from OpenGL import GL

from provael.arrays import Floats, Image
from provael.suites.libero import sieve
from provael.suites.libero.sieve import SAMPLES, Fragments

_MESH = mujoco.mjtGeom.mjGEOM_MESH
_MIRRORS = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_BOX)
_SKYBOX = mujoco.mjtRndFlag.mjRND_SKYBOX
_CREASE = 0.8  # On an unmapped mesh, a corner's normal that agrees less with its face's yields.
_Snapshot = tuple[object, ...]


@dataclass(frozen=True)
class _Mesh:
    corners: Floats
    """(3 corners, 3 axes, triangles) positions."""
    buffer: int
    """The GL buffer of each corner's texture coordinates, normal and position."""


@dataclass(frozen=True)
class _Frame:
    setting: list[_Snapshot]
    """The camera, the lights and the backdrop."""
    meshes: dict[_Snapshot, Fragments]
    pixels: Image


class Painter:
    """Its methods need the GL context of `context` to be current."""

    def __init__(self, model: mujoco.MjModel, context: mujoco.MjrContext, size: int) -> None:
        self._model, self._context, self._size = model, context, size
        self._viewport = mujoco.MjrRect(0, 0, size, size)
        self.sieves = (
            b"llvmpipe" in GL.glGetString(GL.GL_RENDERER)
            and context.offSamples == SAMPLES
            and model.vis.map.znear * model.stat.extent < sieve.NEAR
        )
        """Whether to take the short cut. It is turned off if the first frame shows a difference."""
        self._checked = False
        # A copy of a backdrop is kept to the right of the viewport.
        mujoco.mjr_resizeOffscreen(2 * size, size, context)
        self._backdrop: list[_Snapshot] = []
        self._meshes: dict[int, _Mesh] = {}
        self._frames: dict[int, _Frame] = {}
        triangles = model.mesh_facenum.max()
        self._found = np.empty(4 * SAMPLES * size**2 + triangles, sieve.FRAGMENT)
        self._kept = np.empty(3 * triangles, np.uint32)

    def paint(self, scene: mujoco.MjvScene, reuse: bool = False) -> Image:
        """Return the frame as GL stores it, bottom row first.

        With `reuse`, pixels of this scene's last frame are kept where nothing has changed.
        """
        if not (meshes := self._opaque_meshes(scene) if self.sieves else []):
            return self._paint_plainly(scene)
        last = self._frames.get(id(scene)) if reuse else None
        if not self._checked:  # So that the frame that is checked stands on a copied backdrop.
            self._repaint(scene, meshes, self._repaint(scene, meshes, None))
        frame = self._frames[id(scene)] = self._repaint(scene, meshes, last)
        if self._checked:
            return frame.pixels.copy()
        plain, self._checked = self._paint_plainly(scene), True
        self.sieves = np.array_equal(plain, frame.pixels)
        return plain

    def points(self, scene: mujoco.MjvScene) -> Floats:
        """Return the world position of what each pixel shows, right after `paint` without reuse."""
        buffer = np.empty((self._size, self._size), np.float32)
        mujoco.mjr_readPixels(None, buffer, self._viewport, self._context)
        eye = mujoco.mjv_averageCamera(scene.camera[0], scene.camera[1])
        near, far = eye.frustum_near, eye.frustum_far
        depth = near / (1 - buffer.astype(float) * (1 - near / far))
        offsets = ((np.arange(self._size) + 0.5) * 2 / self._size - 1) * eye.frustum_top / near
        right = np.cross(eye.forward, eye.up)
        rays = eye.forward + offsets[:, None, None] * eye.up + offsets[:, None] * right
        return np.asarray(eye.pos + depth[..., None] * rays)

    def _opaque_meshes(self, scene: mujoco.MjvScene) -> list[mujoco.MjvGeom]:
        """Choose the geoms to draw ourselves: none, if glass, mirrors or shadows would see them."""
        geoms = scene.geoms[: scene.ngeom]
        if any(light.castshadow for light in scene.lights[: scene.nlight]) or any(
            0 < geom.rgba[3] < 1 or (geom.reflectance > 0 and geom.type in _MIRRORS)
            for geom in geoms
        ):
            return []
        return [
            geom
            for geom in geoms
            if geom.type == _MESH
            and geom.rgba[3] == 1
            and (geom.texcoord or self._texture(geom) is None)
        ]

    def _paint_plainly(self, scene: mujoco.MjvScene) -> Image:
        mujoco.mjr_render(self._viewport, scene, self._context)
        return self._read()

    def _repaint(
        self, scene: mujoco.MjvScene, meshes: list[mujoco.MjvGeom], last: _Frame | None
    ) -> _Frame:
        ours = {geom.segid for geom in meshes}
        others = (g for g in scene.geoms[: scene.ngeom] if g.segid not in ours and g.rgba[3] > 0)
        setting = list(map(_snapshot, (*scene.camera, *scene.lights[: scene.nlight], *others)))
        last = last if last and last.setting == setting else None
        self._draw_backdrop(scene, meshes, setting, keep=bool(last))

        known, to_pixels = last.meshes if last else {}, self._to_pixels()
        fragments = {
            key: known[key] if key in known else self._rasterise(geom, to_pixels)
            for key, geom in zip(map(_snapshot, meshes), meshes, strict=True)
        }
        # In a pixel that stays as it was, everything is hidden from the start.
        front = np.full(SAMPLES * (self._size**2 + 1), np.inf if last else 0, np.float32)
        for key in known.keys() ^ fragments.keys() if last else ():
            sieve.expose(known[key] if key in known else fragments[key], front)
        if front[-1] == 0:  # Any pixel may have changed.
            front[:], last = 0, None
        unchanged = (front[:-SAMPLES:SAMPLES] > 0).repeat(3).reshape(self._size, self._size, 3)
        for each in fragments.values():
            sieve.occlude(each, front)
        self._draw_meshes(meshes, list(fragments.values()), front, scene.nlight)

        pixels = self._read()
        if last:
            np.copyto(pixels, last.pixels, where=unchanged)
        return _Frame(setting, fragments, pixels)

    def _draw_backdrop(
        self,
        scene: mujoco.MjvScene,
        meshes: list[mujoco.MjvGeom],
        setting: list[_Snapshot],
        keep: bool,
    ) -> None:
        """Have MuJoCo draw all but `meshes`, or only set GL up if we kept a copy of that."""
        if setting == self._backdrop:
            shown, scene.ngeom, scene.flags[_SKYBOX] = (scene.ngeom, scene.flags[_SKYBOX]), 0, 0
            mujoco.mjr_render(self._viewport, scene, self._context)
            scene.ngeom, scene.flags[_SKYBOX] = shown
            self._copy(self._size, 0)
            return
        lists = [geom.dataid for geom in meshes]
        for geom in meshes:
            geom.dataid = -1
        mujoco.mjr_render(self._viewport, scene, self._context)
        for geom, dataid in zip(meshes, lists, strict=True):
            geom.dataid = dataid
        if keep:
            self._copy(0, self._size)
            self._backdrop = setting

    def _copy(self, from_x: int, to_x: int) -> None:
        """Copy the colour and the depth of every sample point of a viewport."""
        for buffer in (self._context.offColor, self._context.offDepthStencil):
            source, target = ((buffer, GL.GL_RENDERBUFFER, 0, x, 0, 0) for x in (from_x, to_x))
            GL.glCopyImageSubData(*source, *target, self._size, self._size, 1)

    def _read(self) -> Image:
        pixels = np.empty((self._size, self._size, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return pixels

    def _to_pixels(self) -> Floats:
        """Return the map from the world to the window, by the camera that `mjr_render` set up."""
        view, lens = (GL.glGetDoublev(m) for m in (GL.GL_MODELVIEW_MATRIX, GL.GL_PROJECTION_MATRIX))
        half = self._size / 2
        window = np.array([[half, 0, 0, half], [0, half, 0, half], [0, 0, 0, 1]])
        return np.asarray(window @ lens.T @ view.T)

    def _rasterise(self, geom: mujoco.MjvGeom, to_pixels: Floats) -> Fragments:
        to_pixels = (to_pixels @ _pose(geom)).astype(np.float32)
        return sieve.rasterise(
            self._mesh(geom.dataid // 2).corners, to_pixels, self._size, self._found
        )

    def _draw_meshes(
        self, geoms: list[mujoco.MjvGeom], fragments: list[Fragments], front: Floats, lights: int
    ) -> None:
        """Carry on from `mjr_render`, which leaves its camera, lights and depths in place."""
        GL.glPushAttrib(GL.GL_ENABLE_BIT)
        GL.glPushClientAttrib(GL.GL_CLIENT_VERTEX_ARRAY_BIT)
        for light in range(lights):
            GL.glEnable(GL.GL_LIGHT0 + light)
        for geom, each in zip(geoms, fragments, strict=True):
            if count := sieve.unhidden(each, front, self._kept):
                self._dress(geom)
                GL.glPushMatrix()
                GL.glMultMatrixf(_pose(geom).T.copy())
                GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._mesh(geom.dataid // 2).buffer)
                GL.glInterleavedArrays(GL.GL_T2F_N3F_V3F, 0, ctypes.c_void_p(0))
                GL.glDrawElements(GL.GL_TRIANGLES, count, GL.GL_UNSIGNED_INT, self._kept)
                GL.glPopMatrix()
        GL.glPopClientAttrib()
        GL.glPopAttrib()

    def _dress(self, geom: mujoco.MjvGeom) -> None:
        if (texture := self._texture(geom)) is None:
            GL.glDisable(GL.GL_TEXTURE_2D)
        else:
            GL.glEnable(GL.GL_TEXTURE_2D)
            GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
        emission = np.array([*(geom.emission * geom.rgba[:3]), 1], np.float32)
        GL.glMaterialfv(GL.GL_FRONT, GL.GL_EMISSION, emission)
        GL.glMaterialfv(GL.GL_FRONT, GL.GL_SPECULAR, np.array([geom.specular] * 3 + [1], "f4"))
        GL.glMaterialf(GL.GL_FRONT, GL.GL_SHININESS, 128 * geom.shininess)
        GL.glColor4f(*geom.rgba)

    def _texture(self, geom: mujoco.MjvGeom) -> int | None:
        role = mujoco.mjtTextureRole.mjTEXROLE_RGB
        index = self._model.mat_texid[geom.matid, role] if geom.matid >= 0 else -1
        return int(self._context.texture[index]) if index >= 0 else None

    def _mesh(self, index: int) -> _Mesh:
        if index not in self._meshes:
            vertices = _vertices(self._model, index)
            corners = vertices[..., 5:].transpose(1, 2, 0).copy()
            self._meshes[index] = mesh = _Mesh(corners, GL.glGenBuffers(1))
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, mesh.buffer)
            GL.glBufferData(GL.GL_ARRAY_BUFFER, vertices, GL.GL_STATIC_DRAW)
        return self._meshes[index]


def _snapshot(part: object) -> _Snapshot:
    """Return the value of every field of one of a scene's geoms, lights or cameras."""
    struct: type = type(part)
    return tuple([v.tobytes() if type(v) is np.ndarray else v for v in _fields(struct)(part)])


@cache
def _fields(struct: type) -> "attrgetter[_Snapshot]":
    return attrgetter(*(name for name in dir(struct) if not name.startswith("_")))


def _pose(geom: mujoco.MjvGeom) -> Floats:
    pose = np.zeros((4, 4), np.float32)
    pose[:3, :3], pose[:3, 3], pose[3, 3] = geom.mat, geom.pos, 1
    return pose


def _vertices(model: mujoco.MjModel, mesh: int) -> Floats:
    """Return (triangles, 3, 8) texture coordinates, normals and positions, all in float32."""
    faces = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    corners = model.mesh_vert[model.mesh_vertadr[mesh] + model.mesh_face[faces]]
    smooth = model.mesh_normal[model.mesh_normaladr[mesh] + model.mesh_facenormal[faces]]
    if (first := model.mesh_texcoordadr[mesh]) >= 0:
        mapped = model.mesh_texcoord[first + model.mesh_facetexcoord[faces]]
        return np.concatenate([mapped, smooth, corners], axis=-1)
    flat = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None]
    length = np.sqrt((flat * flat).sum(axis=-1, keepdims=True))
    flat = np.where(
        length < 1e-10, np.array([0, 0, 1], "f4"), flat * (1 / np.maximum(length, 1e-10))
    )
    normals = np.where((smooth * flat).sum(axis=-1, keepdims=True) < _CREASE, flat, smooth)
    return np.concatenate([np.zeros_like(corners[..., :2]), normals, corners], axis=-1)
