"""A small orthographic rasteriser, compiled by numba.

Each process compiles it afresh, in a few seconds. numba would keep its cache beside this file,
in a folder that DVC watches.
"""

import numpy as np
from numba import njit

from gazeline.geometry.angles import Floats
from gazeline.synthesis.mesh.facekit import Indices

FAR_MM = 1e3  # the depth of a pixel that no triangle covers


def rasterise(vertices: Floats, triangles: Indices, height: int, width: int) -> Floats:
    """Draw the nearest triangle at each pixel, and interpolate its vertices' values there.

    Args:
        vertices: (V, 2 + C) rows of x and y in pixels, the depth, and any other values.
        triangles: (T, 3) rows of `vertices`. One that runs clockwise in the image faces away.
        height: The image's rows, whose centres are at whole numbers.
        width: Its columns.

    Returns:
        A (C, height, width) image, whose first channel is the depth.
    """
    image = np.zeros((vertices.shape[1] - 2, height, width), np.float32)
    image[0] = FAR_MM
    _fill(image, np.ascontiguousarray(vertices, float), triangles)
    return image


@njit(fastmath=True, error_model="numpy")
def _fill(image: Floats, vertices: Floats, triangles: Indices) -> None:
    channels, height, width = image.shape
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        ax, bx, cx = vertices[a, 0], vertices[b, 0], vertices[c, 0]
        ay, by, cy = vertices[a, 1], vertices[b, 1], vertices[c, 1]
        double_area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if double_area > -1e-9:  # it faces away, or is seen edge on
            continue
        left, right = int(np.ceil(min(ax, bx, cx))), int(np.floor(max(ax, bx, cx)))
        top, bottom = int(np.ceil(min(ay, by, cy))), int(np.floor(max(ay, by, cy)))
        scale = 1 / double_area
        for y in range(max(top, 0), min(bottom + 1, height)):
            for x in range(max(left, 0), min(right + 1, width)):
                # These are the pixel's barycentric coordinates.
                of_b = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) * scale
                of_c = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) * scale
                of_a = 1 - of_b - of_c
                if min(of_a, of_b, of_c) < -1e-5:  # the slack leaves no gap along a shared edge
                    continue
                depth = of_a * vertices[a, 2] + of_b * vertices[b, 2] + of_c * vertices[c, 2]
                if depth >= image[0, y, x]:
                    continue
                for channel in range(channels):
                    k = channel + 2
                    value = of_a * vertices[a, k] + of_b * vertices[b, k] + of_c * vertices[c, k]
                    image[channel, y, x] = value


def vertex_normals(points: Floats, triangles: Indices) -> Floats:
    """Return (V, 3) unit normals, to which each triangle round a vertex adds by its area."""
    normals = np.zeros(points.shape)
    _add_normals(normals, points, triangles)
    lengths = np.sqrt(np.einsum("vk,vk->v", normals, normals) + 1e-12)
    return np.asarray(normals / lengths[:, None])


@njit(fastmath=True)
def _add_normals(normals: Floats, points: Floats, triangles: Indices) -> None:
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            cross = (points[b, i] - points[a, i]) * (points[c, j] - points[a, j])
            cross -= (points[b, j] - points[a, j]) * (points[c, i] - points[a, i])
            normals[a, axis] += cross
            normals[b, axis] += cross
            normals[c, axis] += cross
