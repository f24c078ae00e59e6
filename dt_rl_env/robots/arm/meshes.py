"""Finds out whether PyBullet can read a mesh, and converts the STL files that it cannot."""

import re
import struct
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from xml.etree import ElementTree

import numpy as np

from dt_rl_env.robots.urdf import find_mesh

STL_HEADER = 80  # bytes before a binary STL's count of triangles
TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
# Patterns that a complete file with at least one face must contain.
CONTENTS = {
    ".obj": (rb"(?m)^\s*v\s", rb"(?m)^\s*f\s"),
    ".dae": (rb"<(triangles|polylist)", rb"</COLLADA>"),
}


def use_readable_meshes(part: ElementTree.Element) -> bool:
    """Point each <mesh> in a URDF element at a file that PyBullet can read.

    Return False if one of them has no such file.
    """
    for mesh in part.iter("mesh"):
        found = find_mesh(mesh.get("filename", ""))
        if not (path := found and readable_mesh(found)):
            return False
        mesh.set("filename", str(path))
    return True


def readable_mesh(path: Path) -> Path | None:
    """Return a file with this mesh that PyBullet can read, or None if there is none.

    PyBullet gives a link no shape, or crashes, on a file such as a Git LFS pointer.
    """
    try:
        return _readable_mesh(path, path.stat().st_mtime_ns)
    except OSError:
        return None


@cache
def _readable_mesh(path: Path, modified: int) -> Path | None:
    """Check or convert a mesh, cached by modification time since an arm is loaded many times."""
    suffix = path.suffix.lower()
    if suffix in CONTENTS:
        data = path.read_bytes()
        return path if all(re.search(pattern, data) for pattern in CONTENTS[suffix]) else None
    if suffix != ".stl":
        return None
    data = path.read_bytes()
    count = int.from_bytes(data[STL_HEADER : STL_HEADER + 4], "little")
    size = STL_HEADER + 4 + count * TRIANGLE.itemsize
    if count and len(data) == size:
        return path
    # PyBullet refuses a binary STL with bytes after its last triangle.
    binary = data[:size] if count and len(data) > size else _binary_stl(data)
    if not binary:
        return None
    with NamedTemporaryFile(suffix=".stl", dir=_converted_folder().name, delete=False) as file:
        file.write(binary)
    return Path(file.name)


def _binary_stl(text: bytes) -> bytes:
    """Convert an ASCII STL to a binary one. Return b"" if it is incomplete or invalid."""
    text = text.lower()
    try:
        vertices = re.findall(rb"\bvertex\s+(\S+)\s+(\S+)\s+(\S+)", text)
        corners = np.array(vertices, float).reshape(-1, 3, 3)
    except ValueError:
        return b""
    if not (corners.size and np.isfinite(corners).all() and b"endsolid" in text):
        return b""
    triangles = np.zeros(len(corners), TRIANGLE)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    triangles["normal"], triangles["corners"] = normals / np.where(lengths, lengths, 1), corners
    return bytes(STL_HEADER) + struct.pack("<I", len(triangles)) + triangles.tobytes()


@cache
def _converted_folder() -> TemporaryDirectory:
    """Make the folder for converted meshes. It is removed when the process exits."""
    return TemporaryDirectory(prefix="dt_rl_meshes_")
