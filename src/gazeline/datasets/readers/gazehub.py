"""GazeHub's label files, one for each person, with their normalised eyes or faces."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from gazeline.datasets import mpii
from gazeline.datasets.containers import read_lines, to_numbers
from gazeline.datasets.dataset import Dataset, Items, Person, Request, angle_fields
from gazeline.datasets.folders import child, matches, require_layout
from gazeline.datasets.readers import utmultiview
from gazeline.errors import GazelineError, UnusableError
from gazeline.geometry.angles import Floats, to_angles
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.normalisation import head_angles_deg, rescaled_deg
from gazeline.geometry.patch import EYE, FACE, Patch, centred, cut_patch
from gazeline.media.images import read_image
from gazeline.media.paths import damaged
from gazeline.storage.samples.sample import Sample, Skipped, Source

SOURCE = Source(
    name="gazehub",
    synthetic=False,
    credit="Data in the layout of GazeHub (Cheng, Wang, Bao and Lu)",
    licence="that of the data that it was made from",
    label_convention="scaled",
)

# The script for UT Multiview names its two folders otherwise, and keeps each kind of view apart.
_LABELS, _IMAGES = "label|labeldata", "image|rawdata"
_FLAT = (_LABELS, r".*\.label")
_REAL, _RENDERED = ((_LABELS, kind, r".*\.label") for kind in ("test", "synth"))
_WIDTHS_MM = {EYE: 37.5, FACE: 140.0}
_MIN_TELLING_YAW_DEG = 1  # nearer to zero, a label and its mirror image are too alike


def find(folder: Path, request: Request) -> Dataset:
    require_layout(folder, "Label/p00.label", _FLAT, _REAL, _RENDERED)
    files = _label_files(folder, request.for_training)
    paths = [path for own in files.values() for path in own]
    headers = [_header(path) for path in paths]
    patch = FACE if "face" in headers[0] else EYE
    convertible = all("smat" in header for header in headers)
    unscales = convertible and request.convention == "unscaled"
    image_root = next(iter(matches(folder, _IMAGES)), folder / "Image")
    people = []
    for name, own in files.items():
        images = [_image(image_root, row, patch) for path in own for _, row in _rows(path)]
        read = partial(_samples, image_root, own, patch, unscales)
        people.append(Person(name, read, [*own, *images], len(images)))

    is_ut = paths[0].stem.lower().startswith("s")
    defaults = utmultiview.DEFAULTS if is_ut else mpii.LEAVE_ONE_OUT
    return Dataset(
        replace(SOURCE, label_convention="unscaled") if unscales else SOURCE,
        people,
        [patch],
        utmultiview.SOURCE.name if is_ut else mpii.COHORT,
        defaults | ({"model.name": "face_resnet"} if patch == FACE else {}),
    )


def _label_files(folder: Path, for_training: bool) -> dict[str, list[Path]]:
    """Each person's label file and then, if they have one to train on, that of rendered views."""
    real = matches(folder, *_REAL) or matches(folder, *_FLAT)
    rendered = matches(folder, *_RENDERED)
    files = {path.stem.lower(): [path] for path in real}
    for path in rendered:
        if path.stem.lower() not in files:
            missing = path.parents[1] / "test" / path.name
            raise GazelineError(f"{missing} is missing, so there are no real views to test on.")
        if for_training:
            files[path.stem.lower()].append(path)
    return files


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


def _image(image_root: Path, row: dict[str, str], patch: Patch) -> Path:
    parts = re.split(r"[/\\]", row.get("face" if patch == FACE else "image", ""))
    return child(image_root, *(part for part in parts if part not in ("", "..")))


def _samples(image_root: Path, paths: list[Path], patch: Patch, unscales: bool) -> Items:
    for path in paths:
        kind = path.parent.name.lower()
        only_for: Literal["train", "test"] = "train" if kind == "synth" else "test"
        for item in _file_samples(image_root, path, patch, unscales):
            if isinstance(item, Skipped) or len(paths) == 1:
                yield item
            else:
                # Real and rendered views are numbered alike.
                yield replace(item, image=f"{kind}/{item.image}", only_for=only_for)


def _file_samples(image_root: Path, path: Path, patch: Patch, unscales: bool) -> Items:
    mirrors_right = patch == EYE or _mirrors_faces(path)
    for number, row in _rows(path):
        gaze_deg, head_deg = _angles_deg(row, path, number, unscales)
        image_path = _image(image_root, row, patch)
        try:
            image = read_image(image_path, patch.channels)
        except UnusableError as reason:
            yield Skipped(image_path.relative_to(image_root.parent).as_posix(), str(reason))
            continue
        side = row.get("whicheye", "left").lower()
        if side not in ("left", "right"):
            raise damaged(path, f"line {number} has an eye that is neither left nor right")
        if side == "right" and mirrors_right:
            image, gaze_deg = np.ascontiguousarray(image[:, ::-1]), gaze_deg * [1, -1]
            head_deg = None  # GazeHub's routine that mirrors the head is faulty
        origin = row.get("origin", str(number)).replace("\\", "/")
        yield Sample(
            patch=cut_patch(image, centred(image, image.shape[1] / _WIDTHS_MM[patch]), patch),
            person=path.stem.lower(),
            session=day[0] if (day := re.search(r"day\d+", origin)) else None,
            image=origin,
            eye=side if patch == EYE else None,
            **angle_fields(gaze_deg, head_deg),
        )


def _mirrors_faces(path: Path) -> bool:
    """Whether the faces of `right` rows are stored mirrored.

    GazeHub's script mirrors them, but some copies of it do not. An image that is listed for both
    eyes tells which, since its two yaws are then equal and not opposite.
    """
    yaws_deg: dict[str, dict[str, float]] = defaultdict(dict)
    for number, row in _rows(path):
        if "origin" in row and "whicheye" in row:
            gaze_deg, _ = _angles_deg(row, path, number, unscales=False)
            yaws_deg[row["origin"]][row["whicheye"].lower()] = gaze_deg[1]
    for sides in yaws_deg.values():
        if sides.keys() == {"left", "right"} and abs(sides["left"]) > _MIN_TELLING_YAW_DEG:
            return bool(sides["left"] * sides["right"] < 0)
    return True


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
