"""Asks PyBullet about a URDF's own collision shapes. This is too slow for a control tick."""

import tempfile
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from dt_rl_core.process import muted_stderr
from dt_rl_env.robots.urdf_xml import as_bullet_text

with muted_stderr():
    import pybullet


class ExactShapes:
    """A PyBullet client that loads <collision> elements. Close it after use."""

    def __init__(self) -> None:
        self._client = pybullet.connect(pybullet.DIRECT)

    def vertices(self, mesh: str) -> np.ndarray:
        """Return the vertices of a mesh's convex hull, as the simulator reads the file."""
        part = ElementTree.Element("collision")
        ElementTree.SubElement(ElementTree.SubElement(part, "geometry"), "mesh", filename=mesh)
        found = pybullet.getMeshData(self._load([part]), physicsClientId=self._client)[1]
        return np.reshape(found, (-1, 3))

    def are_near(
        self,
        one: Sequence[ElementTree.Element],
        other: Sequence[ElementTree.Element],
        placements: np.ndarray,
        distance: float,
    ) -> np.ndarray:
        """Return whether two links are within `distance`, for each 4 × 4 placement of `other`.

        PyBullet cannot compare two concave meshes. The links count as near only if the convex hull
        of each is near the mesh of the other.
        """
        near, here = np.ones(len(placements), bool), {"physicsClientId": self._client}
        turns = Rotation.from_matrix(placements[:, :3, :3]).as_quat().tolist()
        for one_is_concave in (True, False):
            still, moved = self._load(one, one_is_concave), self._load(other, not one_is_concave)
            for at in np.flatnonzero(near):
                place = placements[at, :3, 3].tolist()
                pybullet.resetBasePositionAndOrientation(moved, place, turns[at], **here)
                near[at] = bool(pybullet.getClosestPoints(still, moved, distance, **here))
        return near

    def close(self) -> None:
        """Disconnect from PyBullet."""
        pybullet.disconnect(self._client)

    def _load(self, parts: Sequence[ElementTree.Element], concave: bool = False) -> int:
        robot = ElementTree.Element("robot", name="shapes")
        link = ElementTree.SubElement(robot, "link", name="shapes")
        inertial = ElementTree.SubElement(link, "inertial")  # PyBullet warns if there is none
        ElementTree.SubElement(inertial, "mass", value="0")
        ElementTree.SubElement(inertial, "inertia", ixx="0", iyy="0", izz="0")
        for part in map(deepcopy, parts):
            part.attrib = {"concave": "yes"} if concave else {}
            link.append(part)
        with tempfile.NamedTemporaryFile(suffix=".urdf") as file:
            Path(file.name).write_bytes(as_bullet_text(robot))
            return pybullet.loadURDF(file.name, physicsClientId=self._client)
