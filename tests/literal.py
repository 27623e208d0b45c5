"""Transcribe the refinement paper one sample at a time, as the reference for the fast code."""

import itertools

import cv2
import numpy as np


def history_of(row, count, online):
    """Return the other rows or, online, the earlier ones."""
    return [other for other in range(row if online else count) if other != row]


def validity(eyes, screen_px, online):
    """Follow Section 3.1.2. `eyes` is (frames, 2 eyes, xy), and a frame needs both."""
    flags = []
    for row, frame in enumerate(eyes):
        flag = True
        for side, point in enumerate(frame):
            history = eyes[history_of(row, len(eyes), online), side]
            inside = all(0 <= value <= size for value, size in zip(point, screen_px, strict=True))
            near = len(history) > 0 and all(abs(point - history.mean(0)) < 3 * history.std(0))
            flag = flag and (inside or near)
        flags.append(flag)
    return np.array(flags)


def self_calibration(points, flags, mean, online):
    """Follow Eq. 2."""
    refined = points.copy()
    for row in range(len(points)):
        history = history_of(row, len(points), online)
        if flags[history].any():
            total = sum(points[other] * flags[other] for other in history)
            refined[row] -= total / flags[history].sum() - mean
    return refined


def history_map(points_px, flags, screen_px):
    """Follow Algorithm 1, in the given order, with the released code's sizes and our margin."""
    canvas = np.zeros((144, 256), np.float32)
    places = [(0.15 + 0.7 * point / screen_px) * [256, 144] for point in points_px[flags]]
    for first, second in itertools.pairwise(places):
        cv2.line(canvas, [int(x) for x in first], [int(x) for x in second], 1, 2)
    drawn = cv2.resize(cv2.GaussianBlur(canvas, (15, 15), 3), (128, 72))
    return (drawn - drawn.min()) / (drawn.max() - drawn.min())


def point_map(point_px, screen_px):
    x, y = (0.15 + 0.7 * point_px / screen_px) * [128, 72] - 0.5
    rows, columns = np.mgrid[:72, :128]
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * 5.2**2)).astype(np.float32)


def augmented(points_px, screen_px, draws, noise_px):
    """Follow Algorithm 2, about the screen's centre. Each of `draws` is from -1 to 1."""
    scale_x, scale_y, turn, shear, shift_x, shift_y = draws
    cos, sin = np.cos(np.radians(5 * turn)), np.sin(np.radians(5 * turn))
    result = []
    for (x, y), noise in zip(points_px - screen_px / 2, noise_px, strict=True):
        across, down = (1 + 0.25 * scale_x) * x + 0.05 * shear * y, (1 + 0.25 * scale_y) * y
        turned = np.array([cos * across - sin * down, sin * across + cos * down])
        result.append(turned + screen_px * (0.5 + 0.05 * np.array([shift_x, shift_y])) + noise)
    return np.array(result)
