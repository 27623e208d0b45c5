"""ETH-XGaze: normalised faces from 18 cameras, in one HDF5 file for each person."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.containers import array_in, open_hdf5
from gazeline.datasets.dataset import Dataset, Items, Person, Request, angle_fields
from gazeline.datasets.folders import child, matches, require_layout
from gazeline.datasets.leaderboards import write_xgaze
from gazeline.files import read_json
from gazeline.geometry.patch import FACE, centred, cut_patch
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

_FILE, _SPLIT = r"subject\d+\.h5", "train_test_split.json"
_ROLES: dict[str, Role] = {"train": "train", "test": "leaderboard"}


def find(folder: Path, request: Request) -> Dataset:
    require_layout(folder, "train/subject0000.h5", ("train|test", _FILE))
    people = []
    for path in matches(folder, "train|test", _FILE):
        role = _ROLES[path.parent.name.lower()]
        with open_hdf5(path) as file:
            count = len(array_in(file, "face_patch", None, None, None, 3))
        people.append(
            Person(path.stem.lower(), partial(_samples, path, role), [path], count, role=role)
        )
    tested = [person.name for person in people if person.role == "leaderboard"]
    order = _test_order(child(folder, _SPLIT), tested) if tested else []

    def write_leaderboard(table: pl.DataFrame, output: Path) -> None:
        if len(tested) < len(order):
            say(f"Only {len(tested)} of the {len(order)} test people are here; it needs them all.")
        write_xgaze(order, table, output)

    return Dataset(SOURCE, people, [FACE], SOURCE.name, DEFAULTS, write_leaderboard)


def _test_order(path: Path, present: list[str]) -> list[str]:
    """The leaderboard's, which is not sorted."""
    require_file(path, "It gives the leaderboard's order; put it beside train and test.")
    try:
        order = list(dict.fromkeys(Path(name).stem.lower() for name in read_json(path)["test"]))
    except (ValueError, KeyError, TypeError):
        raise damaged(path) from None
    if unlisted := sorted(set(present) - set(order)):
        raise damaged(path, f"its test list lacks {unlisted[0]}")
    return order


def _samples(path: Path, role: Role) -> Items:
    with open_hdf5(path) as file:
        faces = array_in(file, "face_patch", None, None, None, 3)
        unknown = np.full((len(faces), 2), np.nan)
        gaze_deg, head_deg = (
            np.degrees(array_in(file, key, len(faces), 2)) if is_there else unknown
            for key, is_there in [
                ("face_gaze", role == "train"),
                ("face_head_pose", "face_head_pose" in file),
            ]
        )
        cameras = np.ravel(array_in(file, "cam_index", len(faces))) if "cam_index" in file else None
        for row in range(len(faces)):
            image = np.ascontiguousarray(faces[row][..., ::-1], np.uint8)  # from BGR
            region = centred(image, FACE.px_per_mm * image.shape[1] / FACE.width_px)
            yield Sample(
                patch=cut_patch(image, region, FACE),
                person=path.stem.lower(),
                session=None if cameras is None else f"cam{int(cameras[row]):02d}",
                image=f"{row:07d}",
                eye=None,
                **angle_fields(gaze_deg[row], head_deg[row]),
            )
