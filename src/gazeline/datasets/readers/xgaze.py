"""Read ETH-XGaze, which has normalised faces from 18 cameras in one HDF5 file for each person."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.containers import hdf5_array, open_hdf5
from gazeline.datasets.dataset import (
    FACE_WIDTH_MM,
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    patch_from_crop,
)
from gazeline.datasets.folders import matches, path_in, require_layout
from gazeline.datasets.leaderboards import write_xgaze
from gazeline.files import read_json
from gazeline.geometry.patch import FACE
from gazeline.media.paths import damaged, require_file
from gazeline.progress import say
from gazeline.storage.samples.sample import Published, Role, Sample, Source

SOURCE = Source(
    name="xgaze",
    synthetic=False,
    credit="ETH-XGaze (Zhang, Park, Beeler, Bradley, Tang and Hilliges, ECCV 2020)",
    licence="non-commercial use only",
    published=[
        Published("Its baseline, a ResNet-50", 4.50),
        Published("With SC and PT", 2.88, "pt"),
    ],
    differences=[
        "The published figures are the leaderboard's. Ours are for training people who are held "
        "out, since the test people's labels are not public.",
        "Its files hold no gaze origin, so refinement works on directions and not on the screen.",
    ],
)
DEFAULTS = {
    "model.name": "face_resnet",
    "split.protocol": "fixed",
    "split.validation_share": 0.1,
    "train.epochs": 5,
}

_LAYOUT = ("train|test", r"subject\d+\.h5")
_ROLES: dict[str, Role] = {"train": "train", "test": "leaderboard"}
_FACES_SHAPE = (None, None, None, 3)  # (samples, height, width, BGR)


def find(folder: Path, request: Request) -> Dataset:
    """Find ETH-XGaze's people in a folder."""
    require_layout(folder, "train/subject0000.h5", _LAYOUT)
    people = [_person(path) for path in matches(folder, *_LAYOUT)]
    test_people = [person.name for person in people if person.role == "leaderboard"]
    order = []
    if test_people:
        order = _leaderboard_order(path_in(folder, "train_test_split.json"), test_people)

    def write_leaderboard(table: pl.DataFrame, output: Path) -> None:
        if len(test_people) < len(order):
            say(
                f"Only {len(test_people)} of the {len(order)} test people are here. The "
                "leaderboard needs them all."
            )
        write_xgaze(order, table, output)

    return Dataset(
        SOURCE,
        people,
        [FACE],
        cohort=SOURCE.name,
        defaults=DEFAULTS,
        write_leaderboard=write_leaderboard,
    )


def _person(path: Path) -> Person:
    role = _ROLES[path.parent.name.lower()]
    with open_hdf5(path) as file:
        count = len(hdf5_array(file, "face_patch", *_FACES_SHAPE))
    return Person(path.stem.lower(), partial(_samples, path, role), [path], count, role=role)


def _leaderboard_order(path: Path, test_people: list[str]) -> list[str]:
    """Return all test people in the order that the leaderboard expects, which is not sorted."""
    require_file(path, "It gives the leaderboard's order; put it beside train and test.")
    try:
        order = list(dict.fromkeys(Path(name).stem.lower() for name in read_json(path)["test"]))
    except ValueError, KeyError, TypeError:
        raise damaged(path) from None
    for person in test_people:
        if person not in order:
            raise damaged(path, f"its test list lacks {person}")
    return order


def _samples(path: Path, role: Role) -> Items:
    with open_hdf5(path) as file:
        faces = hdf5_array(file, "face_patch", *_FACES_SHAPE)
        count = len(faces)
        gaze_deg = head_deg = np.full((count, 2), np.nan)
        if role == "train":
            gaze_deg = np.degrees(hdf5_array(file, "face_gaze", count, 2))
        if "face_head_pose" in file:
            head_deg = np.degrees(hdf5_array(file, "face_head_pose", count, 2))
        cameras = np.ravel(hdf5_array(file, "cam_index", count)) if "cam_index" in file else None
        for row in range(count):
            rgb = faces[row][..., ::-1]
            yield Sample(
                patch=patch_from_crop(rgb, FACE_WIDTH_MM, FACE),
                person=path.stem.lower(),
                session=None if cameras is None else f"cam{int(cameras[row]):02d}",
                image=f"{row:07d}",
                eye=None,
                **angle_fields(gaze_deg[row], head_deg[row]),
            )
