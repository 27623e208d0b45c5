"""Read the left eye's region from the OBJ files in ICT-FaceKit's folder `FaceXModel`.

Each file holds a whole head with the same vertices, in centimetres, with x to image right, y up
and z toward the camera. An identity mode or an expression is its file less the neutral one.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.storage.samples.sample import Source

Indices = NDArray[np.int64]

SOURCE = Source(
    name="mesh",
    synthetic=True,
    credit="gazeline's mesh renderer, on ICT-FaceKit (USC Institute for Creative Technologies)",
    licence="MIT",
    before_camera=True,
)
COMMIT = "da5f95a607f5e6b37755b38d3385d7f2853732e5"

NEUTRAL_FILE = "generic_neutral_mesh.obj"
IDENTITY_FILES = [f"identity{number:03d}.obj" for number in range(100)]
EXPRESSION_FILES = {
    name: f"{name}_L.obj"
    for name in (
        *("eyeLookUp", "eyeLookDown", "eyeLookIn", "eyeLookOut", "eyeBlink", "eyeSquint"),
        *("browDown", "browOuterUp", "cheekRaiser"),
    )
}

# The parts of the head, by their vertices' numbers, which count from 0.
VERTEX_COUNT, POLYGON_COUNT = 26_719, 26_384
CORNER_VERTICES = (3742, 3721)  # of the left eye: inner, outer
BALL_VERTICES = np.arange(21_451, 22_221)
_FACE_VERTICES = np.arange(9409)
_SOCKET_VERTICES = np.arange(13_294, 13_678)

# The region has the triangles whose centres lie in this box of the neutral file. It reaches from
# the far side of the nose to the temple, and from the nose's tip to above the brow.
_BOX_LOW_CM, _BOX_HIGH_CM = (-1.8, 0.4, 3.0), (7.6, 7.2, np.inf)
_TO_HEAD_FRAME_MM = np.array([10, -10, -10])
_MAX_FILE_BYTES = 32 * 2**20  # each of FaceKit's has 2.6 MB
_ADVICE = f"Give the folder FaceXModel of ICT-FaceKit at commit {COMMIT}; see docs/synthetic.md."


@dataclass(frozen=True)
class Part:
    """Some of the head's vertices, in the head's frame, from the files' origin."""

    mean_mm: Floats  # (V, 3)
    modes_mm: Floats  # (100, V, 3); a person has a standard normal weight for each


@dataclass(frozen=True)
class EyeRegion:
    """The skin round the left eye, and the ball behind it."""

    skin: Part
    ball: Part
    triangles: Indices  # (T, 3) of the skin's vertices
    corners: Indices  # the inner and the outer one, among the skin's vertices
    expressions_mm: dict[str, Floats]  # how each moves the skin


def check_ready(folder: Path) -> None:
    """Refuse a folder that lacks one of the files, and a Python that cannot render them."""
    names = [NEUTRAL_FILE, *IDENTITY_FILES, *EXPRESSION_FILES.values()]
    missing = [name for name in names if not (folder / name).is_file()]
    if len(missing) == len(names):
        raise GazelineError(f"{folder} holds no face model. {_ADVICE}")
    if missing:
        raise GazelineError(
            f"{folder} lacks {len(missing)} of the face model's {len(names)} files, such as "
            f"{missing[0]}. {_ADVICE}"
        )
    if find_spec("numba") is None:
        raise GazelineError(
            "The mesh renderer needs numba. Install it: pip install 'gazeline[mesh]'"
        )


def read_region(folder: Path) -> EyeRegion:
    """Cut the left eye's region from every file that the renderer uses."""
    check_ready(folder)
    neutral_cm = read_vertices(folder / NEUTRAL_FILE, np.arange(VERTEX_COUNT))
    triangles = _cut_skin(neutral_cm, read_triangles(folder / NEUTRAL_FILE))
    skin_vertices = np.unique(triangles)
    if not np.isin(CORNER_VERTICES, skin_vertices).all():
        raise GazelineError(f"{folder / NEUTRAL_FILE} has no eye where one should be. {_ADVICE}")
    vertices = np.concatenate([skin_vertices, BALL_VERTICES])

    def in_head_frame_mm(points_cm: Floats) -> Floats:
        return np.asarray(points_cm * _TO_HEAD_FRAME_MM, np.float32)

    def read_moves_mm(name: str) -> Floats:
        return in_head_frame_mm(read_vertices(folder / name, vertices) - neutral_cm[vertices])

    mean_mm = in_head_frame_mm(neutral_cm[vertices])
    modes_mm = np.stack([read_moves_mm(name) for name in IDENTITY_FILES])
    skin, ball = slice(len(skin_vertices)), slice(len(skin_vertices), None)
    return EyeRegion(
        skin=Part(mean_mm[skin], modes_mm[:, skin]),
        ball=Part(mean_mm[ball], modes_mm[:, ball]),
        triangles=np.searchsorted(skin_vertices, triangles),
        corners=np.searchsorted(skin_vertices, CORNER_VERTICES),
        expressions_mm={name: read_moves_mm(file)[skin] for name, file in EXPRESSION_FILES.items()},
    )


def _cut_skin(neutral_cm: Floats, triangles: Indices) -> Indices:
    centres_cm = neutral_cm[triangles].mean(axis=1)
    is_in_box = ((centres_cm > _BOX_LOW_CM) & (centres_cm < _BOX_HIGH_CM)).all(axis=1)
    is_skin = np.isin(triangles, np.concatenate([_FACE_VERTICES, _SOCKET_VERTICES])).all(axis=1)
    return np.asarray(triangles[is_in_box & is_skin])


def read_vertices(path: Path, vertices: Indices) -> Floats:
    """Return the (N, 3) positions of these vertices of a head, in the file's own units."""
    lines = _read_lines(path, b"v ", VERTEX_COUNT, "vertices")
    try:
        numbers = [lines[vertex].split()[1:4] for vertex in vertices]
        return np.asarray_chkfinite(numbers, float).reshape(len(vertices), 3)
    except ValueError:
        raise GazelineError(f"{path} has a vertex that is not three numbers. {_ADVICE}") from None


def read_triangles(path: Path) -> Indices:
    """Return a head's (T, 3) triangles. A larger polygon becomes a fan round its first vertex."""
    triangles = []
    for line in _read_lines(path, b"f ", POLYGON_COUNT, "polygons"):
        # A corner is `vertex/texture/normal`, and vertices count from 1.
        names = [corner.partition(b"/")[0] for corner in line.split()[1:]]
        polygon = [int(name) - 1 for name in names if name.isdigit() and len(name) < 10]
        if len(polygon) < max(len(names), 3) or min(polygon) < 0 or max(polygon) >= VERTEX_COUNT:
            raise GazelineError(f"{path} has a polygon that names no vertices. {_ADVICE}")
        triangles += [(polygon[0], *polygon[at : at + 2]) for at in range(1, len(polygon) - 1)]
    return np.array(triangles, np.int64)


def _read_lines(path: Path, keyword: bytes, count: int, what: str) -> list[bytes]:
    """Return the lines that start with `keyword`, of which a whole head has `count`."""
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise GazelineError(f"{path} is over 32 MiB. {_ADVICE}")
    lines = [line for line in path.read_bytes().splitlines() if line.startswith(keyword)]
    if len(lines) != count:
        raise GazelineError(f"{path} has {len(lines)} {what}, and should have {count}. {_ADVICE}")
    return lines
