"""Measure the eye's anatomy on real eyes, on ICT-FaceKit's scans and in both renderers."""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from face import FaceModel, Person
from raster import rasterise
from score import TUNING, read

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import PX_PER_MM
from gazeline.synthesis.lids import Lids
from gazeline.synthesis.scene import Look, Pose

_PEOPLE = 300
_ROWS_PER_MM, _HALF_PX = 20, 300
_PARTS = ["upper lid", "lower lid", "inner corner", "outer corner"]


def heights_mm(model: FaceModel, points_mm: Floats, ball_mm: float) -> Floats:
    """The y of `_PARTS`, with the lids where they cross the middle of the eye, seen from ahead."""
    seen = points_mm * [_ROWS_PER_MM, _ROWS_PER_MM, 1] + [0, _HALF_PX, 0]
    depth_mm = rasterise(seen, model.triangles, 2 * _HALF_PX, 1)[0, :, 0]
    y_mm = np.arange(-_HALF_PX, _HALF_PX) / _ROWS_PER_MM
    open_mm = y_mm[depth_mm > -np.sqrt(np.maximum(ball_mm**2 - y_mm**2, 0))]
    return np.array([open_mm.min(), open_mm.max(), *points_mm[model.corners, 1]])


def scanned(model: FaceModel, rng: np.random.Generator) -> dict[str, Floats]:
    weights = rng.standard_normal(len(model.modes_mm))
    points_mm = model.mean_mm + np.tensordot(weights, model.modes_mm, 1)
    ball_mm = model.ball_mm + weights @ model.ball_modes_mm
    # A 12 mm eye whose front is the ball's.
    inner_mm, outer_mm = points_mm[model.corners] - [0, 0, 12 - ball_mm]
    rest, up, down = (
        heights_mm(model, points_mm + moved_mm, ball_mm)
        for moved_mm in (0, model.shapes_mm["eyeLookUp"] / 3, model.shapes_mm["eyeLookDown"] / 3)
    )
    return _row(inner_mm, outer_mm, rest, up, down)


def from_mesh(model: FaceModel, rng: np.random.Generator) -> dict[str, Floats]:
    person = Person(model, rng)
    posed_mm = [
        person.posed_mm(np.array([pitch_deg, 0]), 0, np.random.default_rng(0))
        for pitch_deg in (0, 10, -10)
    ]
    heights = [heights_mm(model, each, person.ball_mm) for each in posed_mm]
    corners_mm = posed_mm[0][model.corners] - person.centre_mm
    return _row(*corners_mm, *(np.array(heights) - person.centre_mm[1]))


def analytic(_: FaceModel, rng: np.random.Generator) -> dict[str, Floats]:
    look, heights = Look.random(rng), []
    for pitch_deg in (0, 10, -10):
        lids = Lids.posed(look, Pose(np.array([pitch_deg, 0]), np.zeros(2), 1, np.zeros(2)))
        heights.append(np.concatenate([*lids.heights_mm(np.zeros(1)), lids.upper_mm[[0, -1], 1]]))
    return _row(look.inner_corner_mm, look.outer_corner_mm, *heights)


def _row(inner: Floats, outer: Floats, rest: Floats, up: Floats, down: Floats) -> dict[str, Floats]:
    row = {"inner corner": inner, "outer corner": outer, "upper and lower lid's y": rest[:2]}
    return row | {f"rise per 10° of {', '.join(_PARTS)}": (down - up) / 2}


def real_rise_mm(columbia: Path) -> Floats:
    """How far each part of a patch rises per 10° of pitch, by optical flow on the tuning people."""
    patches = defaultdict(dict)
    for eye in read("columbia", columbia, TUNING.__contains__):
        if abs(eye.head_yaw_deg) <= 15 and abs(eye.true_yaw_deg) <= 5:
            patch = eye.patch if eye.eye == "left" else cv2.flip(eye.patch, 1)
            patches[eye.person, eye.eye, eye.session, eye.true_yaw_deg][eye.true_pitch_deg] = patch
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    rises_px = [
        (flow.calc(at[0], at[-10], None) - flow.calc(at[0], at[10], None))[..., 1] / 2
        for at in patches.values()
        if len(at) == 3
    ]
    return np.median(rises_px, 0)[3::7, 8::11] / PX_PER_MM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path, help="left-eye-region.npz")
    parser.add_argument("columbia", type=Path)
    options = parser.parse_args()
    print("Real eyes' rise per 10° in mm, every 7 rows and 11 columns of the patch")
    print(real_rise_mm(options.columbia).round(1))
    model = FaceModel(options.mesh)
    for measure in (scanned, from_mesh, analytic):
        rows = [measure(model, np.random.default_rng(number)) for number in range(_PEOPLE)]
        print(f"{measure.__name__}, in mm from the eyeball's centre (x outward, y down, z back)")
        for name in rows[0]:
            values = np.array([row[name] for row in rows], float)
            print(f"  {name}: {values.mean(0).round(2)} ± {values.std(0).round(2)}")


if __name__ == "__main__":
    main()
