"""A small orthographic rasteriser, and lighting with shadows, compiled by numba."""

import numpy as np
from numba import njit

from gazeline.geometry.angles import Floats

_FAR_MM = 1e3
_SHADOW_PX, _SHADOW_PX_PER_MM = 80, 1.0


@njit(cache=True, fastmath=True, error_model="numpy")
def rasterise(vertices: Floats, triangles: np.ndarray, height: int, width: int) -> Floats:
    """Interpolate (N, 2 + C) rows of x, y, depth and attributes into a (C, height, width) image."""
    image = np.zeros((vertices.shape[1] - 2, height, width), np.float32)
    image[0] = _FAR_MM
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        ax, bx, cx = vertices[a, 0], vertices[b, 0], vertices[c, 0]
        ay, by, cy = vertices[a, 1], vertices[b, 1], vertices[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area > -1e-9:  # it faces away
            continue
        left, right = max(np.ceil(min(ax, bx, cx)), 0), min(np.floor(max(ax, bx, cx)) + 1, width)
        top, bottom = max(np.ceil(min(ay, by, cy)), 0), min(np.floor(max(ay, by, cy)) + 1, height)
        scale = 1 / area
        for y in range(int(top), int(bottom)):
            for x in range(int(left), int(right)):
                of_b = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) * scale
                of_c = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) * scale
                of_a = 1 - of_b - of_c
                if min(of_a, of_b, of_c) < -1e-5:
                    continue
                depth = of_a * vertices[a, 2] + of_b * vertices[b, 2] + of_c * vertices[c, 2]
                if depth < image[0, y, x]:
                    for k in range(2, vertices.shape[1]):
                        value = of_a * vertices[a, k] + of_b * vertices[b, k]
                        image[k - 2, y, x] = value + of_c * vertices[c, k]
    return image


@njit(cache=True, fastmath=True)
def vertex_normals(points: Floats, triangles: np.ndarray) -> Floats:
    normals = np.zeros_like(points)
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            part = (points[b, i] - points[a, i]) * (points[c, j] - points[a, j])
            part -= (points[b, j] - points[a, j]) * (points[c, i] - points[a, i])
            for corner in (a, b, c):
                normals[corner, axis] += part
    return normals / np.sqrt((normals**2).sum(1) + 1e-12).reshape(-1, 1)


def shadow_maps(points_mm: Floats, triangles: np.ndarray, lamps: Floats) -> Floats:
    """The depth that each lamp sees. A lamp is a rotation whose z runs along its rays."""
    scale, middle = np.array([_SHADOW_PX_PER_MM] * 2 + [1]), np.array([_SHADOW_PX / 2] * 2 + [0])
    seen = points_mm @ (lamps * scale) + middle
    return np.concatenate([rasterise(view, triangles, _SHADOW_PX, _SHADOW_PX) for view in seen])


@njit(cache=True, fastmath=True)
def illuminate(
    points_mm: Floats, normals: Floats, lamps: Floats, powers: Floats, shadows: Floats
) -> Floats:
    """The (2, N) diffuse and glossy light that points send to the camera."""
    light = np.zeros((2, len(points_mm)))
    for number in range(len(lamps)):
        lamp, power, shadow = lamps[number], powers[number], shadows[number]
        seen = (points_mm + 0.6 * normals) @ lamp  # lifted, so that no surface shades itself
        facing = -normals @ np.ascontiguousarray(lamp[:, 2])
        halfway_length = np.sqrt(2 + 2 * lamp[2, 2])
        for n in range(len(points_mm)):
            x = min(max(seen[n, 0] * _SHADOW_PX_PER_MM + _SHADOW_PX / 2, 0), _SHADOW_PX - 1.01)
            y = min(max(seen[n, 1] * _SHADOW_PX_PER_MM + _SHADOW_PX / 2, 0), _SHADOW_PX - 1.01)
            lit = 0.0
            for row in (int(y), int(y) + 1):
                for column in (int(x), int(x) + 1):
                    clear = min(max(1.3 + 0.8 * (shadow[row, column] - seen[n, 2]), 0), 1)
                    lit += clear * (1 - abs(y - row)) * (1 - abs(x - column))
            light[0, n] += power * lit * max(facing[n] + 0.15, 0)
            light[1, n] += power * lit * max((facing[n] - normals[n, 2]) / halfway_length, 0) ** 32
    return light
