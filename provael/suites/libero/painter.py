"""Draw MuJoCo's scenes pixel for pixel as it does, in half the time on a software renderer.

LIBERO's meshes have some 300,000 triangles, and most are too small to touch a sample point of the
frame. MuJoCo draws all but the meshes. We then draw those, in its order and with its GL state,
leaving out the triangles that cannot show.
"""

import ctypes
from dataclasses import dataclass, field
from itertools import product

import mujoco
import numpy as np
from numpy.typing import NDArray
from OpenGL import GL

from provael.arrays import Floats, Image
from provael.suites.libero.sieve import sieve

_MESH = mujoco.mjtGeom.mjGEOM_MESH
_MIRRORS = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_BOX)
_REMEMBERED = 4
_CREASE = 0.8  # On an unmapped mesh, a corner's normal that agrees less with its face's yields.


@dataclass(frozen=True)
class _Mesh:
    corners: Floats
    """(triangles, 3, 3) positions."""
    buffer: int
    """The GL buffer of each corner's texture coordinates, normal and position."""
    hull: Floats
    """The (4, 8) homogeneous corners of its bounding box."""
    lately: dict[bytes, NDArray[np.uint32]] = field(default_factory=dict)


class Painter:
    """Its methods need the GL context of `context` to be current."""

    def __init__(self, model: mujoco.MjModel, context: mujoco.MjrContext, size: int) -> None:
        self._model, self._context, self._size = model, context, size
        self._viewport = mujoco.MjrRect(0, 0, size, size)
        self._meshes: dict[int, _Mesh] = {}
        self._kept = np.empty(3 * model.mesh_facenum.max(), np.uint32)
        self.sieves = b"llvmpipe" in GL.glGetString(GL.GL_RENDERER) and context.offSamples > 0
        """Whether to take the short cut. It is turned off if the first frame shows a difference."""
        self._checked = False

    def paint(self, scene: mujoco.MjvScene) -> Image:
        """Return the frame as GL stores it, bottom row first."""
        meshes = self._opaque_meshes(scene) if self.sieves else []
        if meshes and not self._checked:
            plain, self._checked = self._draw(scene, []), True
            self.sieves = np.array_equal(plain, self._draw(scene, meshes))
            return plain
        return self._draw(scene, meshes)

    def points(self, scene: mujoco.MjvScene) -> Floats:
        """Return the world position of what each pixel shows, right after `paint` of `scene`."""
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

    def _draw(self, scene: mujoco.MjvScene, meshes: list[mujoco.MjvGeom]) -> Image:
        lists = [geom.dataid for geom in meshes]
        for geom in meshes:
            geom.dataid = -1
        mujoco.mjr_render(self._viewport, scene, self._context)
        for geom, dataid in zip(meshes, lists, strict=True):
            geom.dataid = dataid
        if meshes:
            self._draw_meshes(meshes, scene.nlight)
        pixels = np.empty((self._size, self._size, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return pixels

    def _draw_meshes(self, geoms: list[mujoco.MjvGeom], lights: int) -> None:
        """Carry on from `mjr_render`, which leaves its camera, lights and depths in place."""
        view, lens = (GL.glGetDoublev(m) for m in (GL.GL_MODELVIEW_MATRIX, GL.GL_PROJECTION_MATRIX))
        half = self._size / 2
        to_pixels = (
            np.array([[half, 0, 0, half], [0, half, 0, half], [0, 0, 0, 1]]) @ lens.T @ view.T
        )
        samples = np.zeros((self._context.offSamples, 2), np.float32)
        for index, sample in enumerate(samples):
            GL.glGetMultisamplefv(GL.GL_SAMPLE_POSITION, index, sample)
        GL.glPushAttrib(GL.GL_ENABLE_BIT)
        GL.glPushClientAttrib(GL.GL_CLIENT_VERTEX_ARRAY_BIT)
        for light in range(lights):
            GL.glEnable(GL.GL_LIGHT0 + light)
        pose = np.eye(4, dtype=np.float32)
        for geom in geoms:
            mesh = self._mesh(geom.dataid // 2)
            pose[:3, :3], pose[:3, 3] = geom.mat, geom.pos
            if len(kept := self._visible(mesh, (to_pixels @ pose).astype(np.float32), samples)):
                self._dress(geom)
                GL.glPushMatrix()
                GL.glMultMatrixf(pose.T.copy())
                GL.glBindBuffer(GL.GL_ARRAY_BUFFER, mesh.buffer)
                GL.glInterleavedArrays(GL.GL_T2F_N3F_V3F, 0, ctypes.c_void_p(0))
                GL.glDrawElements(GL.GL_TRIANGLES, len(kept), GL.GL_UNSIGNED_INT, kept)
                GL.glPopMatrix()
        GL.glPopClientAttrib()
        GL.glPopAttrib()

    def _visible(self, mesh: _Mesh, to_pixels: Floats, samples: Floats) -> NDArray[np.uint32]:
        """Sieve a mesh, unless it is wholly out of view or is seen just as it lately was."""
        if (key := to_pixels.tobytes()) not in mesh.lately:
            x, y, w = to_pixels @ mesh.hull
            past_an_edge = (x < -w, y < -w, x > (self._size + 1) * w, y > (self._size + 1) * w)
            if any(corners.all() for corners in past_an_edge):
                return self._kept[:0]
            count = sieve(mesh.corners, to_pixels, samples, self._size, self._kept)
            mesh.lately[key] = self._kept[:count].copy()
        kept = mesh.lately[key] = mesh.lately.pop(key)
        if len(mesh.lately) > _REMEMBERED:
            del mesh.lately[next(iter(mesh.lately))]
        return kept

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
            spans = zip(corners.min(axis=(0, 2)), corners.max(axis=(0, 2)), strict=True)
            hull = np.array(list(product(*spans, [1.0]))).T
            self._meshes[index] = mesh = _Mesh(corners, GL.glGenBuffers(1), hull)
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, mesh.buffer)
            GL.glBufferData(GL.GL_ARRAY_BUFFER, vertices, GL.GL_STATIC_DRAW)
        return self._meshes[index]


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
