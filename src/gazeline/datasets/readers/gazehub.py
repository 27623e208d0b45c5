"""GazeHub's label files, one for each person, with their normalised eyes or faces."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets import mpii
from gazeline.datasets.containers import damaged, read_lines, to_numbers
from gazeline.datasets.dataset import Dataset, Items, Person, Request
from gazeline.datasets.fields import angle_fields
from gazeline.datasets.folders import child, matches, require_layout
from gazeline.datasets.images import read_image
from gazeline.datasets.readers import utmultiview
from gazeline.errors import GazelineError, UnusableError
from gazeline.geometry.angles import Floats, to_angles
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.normalisation import head_angles_deg, rescaled_deg
from gazeline.geometry.patch import EYE, FACE, Patch, centred, cut_patch
from gazeline.storage.samples import Sample, Skipped, Source

SOURCE = Source(
    name="gazehub",
    synthetic=False,
    credit="Data in the layout of GazeHub (Cheng, Wang, Bao and Lu)",
    licence="that of the data that it was made from",
    label_convention="scaled",
)

_LAYOUT = ("label", r".*\.label")
_WIDTHS_MM = {EYE: 37.5, FACE: 140.0}


def find(folder: Path, request: Request) -> Dataset:
    require_layout(folder, "Label/p00.label", _LAYOUT)
    paths = matches(folder, *_LAYOUT)
    headers = [_header(path) for path in paths]
    patch = FACE if "face" in headers[0] else EYE
    convertible = all("smat" in header for header in headers)
    unscales = convertible and request.convention == "unscaled"
    people = []
    for path in paths:
        images = [_image(folder, row, patch) for _, row in _rows(path)]
        read = partial(_samples, folder, path, patch, unscales)
        people.append(Person(path.stem.lower(), read, [path, *images], len(images)))

    is_ut = paths[0].stem.lower().startswith("s")
    defaults = utmultiview.DEFAULTS if is_ut else mpii.LEAVE_ONE_OUT
    return Dataset(
        replace(SOURCE, label_convention="unscaled") if unscales else SOURCE,
        people,
        [patch],
        utmultiview.SOURCE.name if is_ut else mpii.COHORT,
        defaults | ({"model.name": "face_resnet"} if patch == FACE else {}),
    )


def _header(path: Path) -> list[str]:
    header = [word.lower() for _, words in read_lines(path)[:1] for word in words]
    # Gaze360's have no head pose, and another camera frame.
    needs = [
        ("image", "face"),
        ("3dgaze", "2dgaze"),
        ("whicheye", "face"),
        ("3dhead", "2dhead", "whicheye"),
    ]
    if not all(set(names) & set(header) for names in needs):
        raise GazelineError(
            f"{path} has not the header of GazeHub's MPIIGaze, MPIIFaceGaze or UT Multiview, such "
            "as: Image Origin WhichEye 3DGaze 3DHead. Its other datasets are not read."
        )
    return header


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    (_, header), *lines = read_lines(path)
    for number, words in lines:
        if len(words) != len(header):
            raise damaged(path, f"line {number} has {len(words)} fields, not {len(header)}")
        yield number, dict(zip(map(str.lower, header), words, strict=True))


def _image(folder: Path, row: dict[str, str], patch: Patch) -> Path:
    parts = re.split(r"[/\\]", row.get("face" if patch == FACE else "image", ""))
    return child(folder, "Image", *(part for part in parts if part not in ("", "..")))


def _samples(folder: Path, path: Path, patch: Patch, unscales: bool) -> Items:
    for number, row in _rows(path):
        gaze_deg, head_deg = _angles_deg(row, path, number, unscales)
        try:
            image = read_image(_image(folder, row, patch), patch.channels)
        except UnusableError as reason:
            yield Skipped(_image(folder, row, patch).relative_to(folder).as_posix(), str(reason))
            continue
        side = row.get("whicheye", "left").lower()
        if side not in ("left", "right"):
            raise damaged(path, f"line {number} has an eye that is neither left nor right")
        if patch == EYE and side == "right":  # stored as a left eye
            image, gaze_deg = np.ascontiguousarray(image[:, ::-1]), gaze_deg * [1, -1]
        origin = row.get("origin", str(number)).replace("\\", "/")
        yield Sample(
            patch=cut_patch(image, centred(image, image.shape[1] / _WIDTHS_MM[patch]), patch),
            person=path.stem.lower(),
            session=day[0] if (day := re.search(r"day\d+", origin)) else None,
            image=origin,
            eye=side if patch == EYE else None,
            # GazeHub's routine that mirrors the head is faulty.
            **angle_fields(gaze_deg, head_deg if side == "left" else None),
        )


def _angles_deg(
    row: dict[str, str], path: Path, line: int, unscales: bool
) -> tuple[Floats, Floats | None]:
    def numbers(name: str, count: int) -> Floats:
        return to_numbers([row[name]], count, path, line)

    # Its angles are yaw first, and some copies reorder them, so the vector is safer.
    has_vector = "3dgaze" in row
    gaze_deg = (
        to_angles(numbers("3dgaze", 3)) if has_vector else np.degrees(numbers("2dgaze", 2))[::-1]
    )
    if unscales:
        gaze_deg = rescaled_deg(gaze_deg, 1 / numbers("smat", 3)[2])
    if "3dhead" not in row:
        return gaze_deg, None
    return gaze_deg, head_angles_deg(rotation_matrix(numbers("3dhead", 3)))
