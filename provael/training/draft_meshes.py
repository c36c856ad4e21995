"""Coarser meshes for recording demonstrations, since software rendering is bound by triangles."""

import mujoco
import numpy as np


def coarsen(model: mujoco.MjModel, context: mujoco.MjrContext, cells: int = 20) -> None:
    """Merge the vertices of each drawn mesh on a grid, `cells` to its longest side.

    Meshes that collide are left alone, so physics does not change. Scored episodes never use this.
    """
    is_mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH
    collides = (model.geom_contype | model.geom_conaffinity) > 0
    drawn = set(model.geom_dataid[is_mesh]) - set(model.geom_dataid[is_mesh & collides])
    for mesh in sorted(drawn):
        first, count = model.mesh_faceadr[mesh], model.mesh_facenum[mesh]
        if count < 1000:
            continue
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        size = max(float(np.ptp(vertices, axis=0).max()) / cells, 0.004)
        _, cell, members = np.unique(
            np.round(vertices / size), axis=0, return_inverse=True, return_counts=True
        )
        centres = np.zeros((len(members), 3))
        np.add.at(centres, cell, vertices)
        vertices[:] = (centres / members[:, None])[cell]
        a, b, c = cell[model.mesh_face[first : first + count]].T
        kept = first + np.flatnonzero((a != b) & (b != c) & (a != c))
        for faces in (model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord):
            faces[first : first + len(kept)] = faces[kept]
        model.mesh_facenum[mesh] = len(kept)
        mujoco.mjr_uploadMesh(model, context, mesh)
