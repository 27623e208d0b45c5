"""Read UT Multiview from its zip files.

Each person has real views in `test`, which are scored, and views rendered from a reconstruction in
`synth`, which are trained on. A zip holds one eye's views for one target, and the CSV file beside
it has a row for each: the gaze vector, then the head's rotation vector and its translation.
"""

import io
import re
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from gazeline.datasets.containers import open_zip, read_numbers
from gazeline.datasets.dataset import (
    EYE_WIDTH_MM,
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    gaze_range,
    patch_from_crop,
)
from gazeline.datasets.folders import matches, path_in, require_layout
from gazeline.errors import GazelineError, UnusableError
from gazeline.geometry.angles import to_angles
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.normalisation import head_angles_deg
from gazeline.geometry.patch import EYE
from gazeline.media.images import read_image
from gazeline.media.paths import damaged, require_file
from gazeline.storage.samples.sample import Published, Sample, Skipped, Source

SOURCE = Source(
    name="utmultiview",
    synthetic=False,
    credit="UT Multiview (Sugano, Matsushita and Sato, CVPR 2014)",
    licence="non-commercial use only",
    label_convention="scaled",
    published=[Published("HybridGazeNet", 3.9)],
    differences=[
        "The paper does not list its folds, or say whether it tests on real views, as we do."
    ],
)
DEFAULTS = {
    "split.folds": 3,
    "split.validation_share": 0.125,
    "train.epochs": 3,
    **gaze_range(pitch_deg=(-50, 50), yaw_deg=60, head_pitch_deg=36, head_yaw_deg=36),
}

_PERSON = r"s\d+"
_ZIP = r"\d+_(left|right)\.zip"
_REAL_VIEWS, _RENDERED_VIEWS = 8, 144  # in each zip


def find(folder: Path, request: Request) -> Dataset:
    """Find UT Multiview's people in a folder."""
    require_layout(folder, "s00/test/000_left.zip", (_PERSON, "test|synth", _ZIP))
    people = []
    for person in matches(folder, _PERSON):
        real = matches(person, "test", _ZIP)
        rendered = matches(person, "synth", _ZIP) if request.for_training else []
        if real:
            zips = real + rendered
            files = zips + [_label_file(path) for path in zips]
            count = _REAL_VIEWS * len(real) + _RENDERED_VIEWS * len(rendered)
            read = partial(_person_samples, real, rendered)
            people.append(Person(person.name.lower(), read, files, count))
        elif rendered:
            raise GazelineError(f"{person / 'test'} has no zips to test on. Unpack them too.")
    return Dataset(SOURCE, people, [EYE], cohort=SOURCE.name, defaults=DEFAULTS)


def _label_file(zip_path: Path) -> Path:
    return require_file(path_in(zip_path.parent, f"{zip_path.stem}.csv"))


def _person_samples(real: list[Path], rendered: list[Path]) -> Items:
    for path in real:
        # With no rendered views, the real ones are trained on too.
        yield from _zip_samples(path, only_for="test" if rendered else None)
    for path in rendered:
        yield from _zip_samples(path, only_for="train")


def _zip_samples(path: Path, only_for: Literal["train", "test"] | None) -> Items:
    person, kind = path.parents[1].name.lower(), path.parent.name.lower()
    target, eye = path.stem.lower().split("_")
    label_file = _label_file(path)
    labels = read_numbers(label_file, 9)
    with open_zip(path) as archive:
        members = _images_by_row(archive.namelist())
        if sorted(members) != list(range(len(labels))):
            raise damaged(path, f"its images are not the {len(labels)} rows of {label_file.name}")
        for row, label in enumerate(labels):
            try:
                image = read_image(io.BytesIO(archive.read(members[row])))
            except UnusableError as reason:
                yield Skipped(f"{person}/{kind}/{path.name}/{members[row]}", str(reason))
                continue
            gaze_deg = to_angles(label[:3])
            head_deg = head_angles_deg(rotation_matrix(label[3:6]))
            yield Sample(
                patch=patch_from_crop(image, EYE_WIDTH_MM, EYE),
                person=person,
                image=f"{kind}/{target}/{row}",
                eye=eye,
                only_for=only_for,
                **angle_fields(gaze_deg, head_deg),
            )


def _images_by_row(members: list[str]) -> dict[int, str]:
    """Key a zip's images by the number in their names, since its own order cannot be trusted."""
    images = {}
    for member in members:
        name = PurePosixPath(member).name
        match = re.fullmatch(r"[^.\d]*(\d+)\.(bmp|png|jpe?g)", name, re.IGNORECASE)
        if match:
            images[int(match[1])] = member
    return images
