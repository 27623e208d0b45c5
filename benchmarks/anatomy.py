"""Measure the eye's anatomy on ICT-FaceKit's scans, in both renderers, and on real eyes."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator, default_rng

from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.errors import exit_on_error
from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import PX_PER_MM, Image
from gazeline.storage.samples.sample import Sample
from gazeline.synthesis.lids import Lids
from gazeline.synthesis.mesh.face import FaceModel
from gazeline.synthesis.mesh.facekit import read_region
from gazeline.synthesis.mesh.person import EXPRESSION_PITCH_DEG, Person
from gazeline.synthesis.mesh.raster import rasterise
from gazeline.synthesis.scene import Look, Pose

_TUNING_PEOPLE = {"0002", "0008", "0013", "0019", "0024", "0030", "0036", "0041", "0047", "0053"}
_STEP_DEG = 10
_PITCHES_DEG = (0, _STEP_DEG, -_STEP_DEG)
_EYE_RADIUS_MM = 12
_ROWS_PER_MM, _HALF_ROWS = 20, 300  # of the column of pixels in which the lids are found


@dataclass(frozen=True)
class Anatomy:
    """One person's eye, from the eyeball's centre: x outward, y down and z back."""

    corners_mm: Floats  # (2, 3) the inner and the outer one
    # (3, 4) at each of `_PITCHES_DEG`, the y of the upper lid, the lower lid and the two corners.
    heights_mm: Floats

    def rows(self) -> dict[str, Floats]:
        """Return the person's values for each row of the table."""
        ahead_mm, up_mm, down_mm = self.heights_mm
        rise_mm = (down_mm - up_mm) / 2
        return {
            "Inner corner": self.corners_mm[0],
            "Outer corner": self.corners_mm[1],
            "Upper lid's y": ahead_mm[:1],
            "Lower lid's y": ahead_mm[1:2],
            "Rise of the upper, lower lid": rise_mm[:2],
            "Rise of the inner, outer corner": rise_mm[2:],
        }


def heights_mm(model: FaceModel, skin_mm: Floats, ball_mm: float) -> Floats:
    """Return the y of the lids where they cross the middle of the eye, and of the corners."""
    column = skin_mm * [_ROWS_PER_MM, _ROWS_PER_MM, 1] + [0, _HALF_ROWS, 0]
    depth_mm = rasterise(column, model.triangles, 2 * _HALF_ROWS, 1)[0, :, 0]
    y_mm = np.arange(-_HALF_ROWS, _HALF_ROWS) / _ROWS_PER_MM
    open_mm = y_mm[depth_mm > -np.sqrt(np.maximum(ball_mm**2 - y_mm**2, 0))]
    return np.array([open_mm.min(), open_mm.max(), *skin_mm[model.corners, 1]])


def of_scan(model: FaceModel, rng: Generator) -> Anatomy:
    """Measure a random identity, round an eye of true size that touches the front of its ball."""
    skin_mm, ball_mm = model.identity_mm(rng.standard_normal(len(model.modes_mm)))
    share = _STEP_DEG / EXPRESSION_PITCH_DEG
    moves_mm = [0, *(share * model.expressions_mm[name] for name in ("eyeLookUp", "eyeLookDown"))]
    heights = [heights_mm(model, skin_mm + move_mm, ball_mm) for move_mm in moves_mm]
    return Anatomy(skin_mm[model.corners] - [0, 0, _EYE_RADIUS_MM - ball_mm], np.array(heights))


def of_mesh_renderer(model: FaceModel, rng: Generator) -> Anatomy:
    """Measure a random person, whose lids tremble alike in each pose."""
    person = Person.random(model, rng)
    skins_mm = [person.posed_mm(np.array([pitch, 0]), 0, default_rng(0)) for pitch in _PITCHES_DEG]
    heights = np.array([heights_mm(model, skin_mm, person.ball_mm) for skin_mm in skins_mm])
    return Anatomy(skins_mm[0][model.corners] - person.centre_mm, heights - person.centre_mm[1])


def of_analytic_renderer(rng: Generator) -> Anatomy:
    """Measure a random look."""
    look, heights = Look.random(rng), []
    for pitch_deg in _PITCHES_DEG:
        lids = Lids.posed(look, Pose(np.array([pitch_deg, 0]), np.zeros(2), 1, np.zeros(2)))
        heights.append(np.concatenate([*lids.heights_mm(np.zeros(1)), lids.upper_mm[[0, -1], 1]]))
    return Anatomy(np.array([look.inner_corner_mm, look.outer_corner_mm]), np.array(heights))


def print_table(columns: dict[str, list[Anatomy]]) -> None:
    """Print each column's means and standard deviations, as Markdown."""
    cells = defaultdict(list)
    for people in columns.values():
        rows = [person.rows() for person in people]
        for name in rows[0]:
            values_mm = np.array([row[name] for row in rows])
            cells[name].append(f"{_listed(values_mm.mean(0))} ± {_listed(values_mm.std(0))}")
    print(f"| | {' | '.join(columns)} |")
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |")


def _listed(values_mm: Floats) -> str:
    return ", ".join(f"{value:.1f}" for value in values_mm)


def real_rise_mm(columbia: Path) -> Floats:
    """Return how far each pixel of a patch rises for 10° of pitch, by optical flow.

    This is the median over the tuning people's nearly frontal eyes, all mirrored to be left eyes.
    """
    patches: dict[object, dict[float, Image]] = defaultdict(dict)
    for person in open_dataset("columbia", columbia, Request()).people:
        if person.name not in _TUNING_PEOPLE:
            continue
        for eye in person.read():
            if (
                not isinstance(eye, Sample)
                or abs(eye.head_yaw_deg) > 15
                or abs(eye.true_yaw_deg) > 5
            ):
                continue
            by_pitch = patches[eye.person, eye.eye, eye.session, eye.true_yaw_deg]
            by_pitch[eye.true_pitch_deg] = (
                eye.patch if eye.eye == "left" else cv2.flip(eye.patch, 1)
            )

    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    rises_px = []
    for by_pitch in patches.values():
        if len(by_pitch) == len(_PITCHES_DEG):
            ahead, up, down = (by_pitch[pitch_deg] for pitch_deg in _PITCHES_DEG)
            rises_px.append((flow.calc(ahead, down, None) - flow.calc(ahead, up, None))[..., 1] / 2)
    return np.median(rises_px, axis=0) / PX_PER_MM


def main() -> None:
    """Print the table, and with Columbia Gaze the flow too."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path, help="ICT-FaceKit's folder FaceXModel")
    parser.add_argument("--columbia", type=Path, help="the folder of Columbia Gaze")
    parser.add_argument("--people", type=int, default=300)
    arguments = parser.parse_args()
    model = FaceModel.from_region(read_region(arguments.mesh))
    seeds = range(arguments.people)
    print("In mm from the eyeball's centre (x outward, y down, z back); rises are for 10° of pitch")
    print_table(
        {
            "The scans": [of_scan(model, default_rng(seed)) for seed in seeds],
            "The mesh renderer": [of_mesh_renderer(model, default_rng(seed)) for seed in seeds],
            "The analytic renderer": [of_analytic_renderer(default_rng(seed)) for seed in seeds],
        }
    )
    if arguments.columbia:
        print("Real eyes' rise in mm, at every 7th row and 11th column of the patch")
        print(real_rise_mm(arguments.columbia)[3::7, 8::11].round(1))


if __name__ == "__main__":
    with exit_on_error():
        main()
