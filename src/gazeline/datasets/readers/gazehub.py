"""Read datasets as GazeHub prepares them: normalised eyes or faces, and a label file per person."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets import mpii
from gazeline.datasets.containers import parse_numbers, read_lines
from gazeline.datasets.dataset import (
    EYE_WIDTH_MM,
    FACE_WIDTH_MM,
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    patch_from_crop,
)
from gazeline.datasets.folders import matches, path_in, require_layout
from gazeline.datasets.readers import utmultiview
from gazeline.errors import GazelineError, UnusableError
from gazeline.geometry.angles import Floats, to_angles
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.mirroring import mirror_gaze
from gazeline.geometry.normalisation import head_angles_deg, rescaled_deg
from gazeline.geometry.patch import EYE, FACE, Patch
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

# The script for UT Multiview gives its two folders other names, and keeps each kind of view apart.
_LABEL_FOLDER = "label|labeldata"
_IMAGE_FOLDER = "image|rawdata"
_FLAT = (_LABEL_FOLDER, r".*\.label")
_REAL = (_LABEL_FOLDER, "test", r".*\.label")
_RENDERED = (_LABEL_FOLDER, "synth", r".*\.label")
# A header needs a column from each set. Gaze360's files, which use another camera frame, have no
# head pose and so fail the last.
_REQUIRED_COLUMNS = (
    {"image", "face"},
    {"3dgaze", "2dgaze"},
    {"whicheye", "face"},
    {"3dhead", "2dhead", "whicheye"},
)
_MIN_SIGNED_YAW_DEG = 1  # Nearer to zero, a yaw and its mirror image are too alike to tell apart.


@dataclass(frozen=True)
class _Row:
    """One line of a label file, with its fields by the header's lower-case names."""

    path: Path
    line: int
    fields: dict[str, str]

    def numbers(self, column: str, count: int) -> Floats:
        return parse_numbers([self.fields[column]], count, self.path, self.line)

    def gaze_deg(self) -> Floats:
        # The angles are stored yaw first, but some copies reorder them, so the vector is safer.
        if "3dgaze" in self.fields:
            return to_angles(self.numbers("3dgaze", 3))
        return np.degrees(self.numbers("2dgaze", 2))[::-1]

    def head_deg(self) -> Floats | None:
        if "3dhead" not in self.fields:
            return None
        return head_angles_deg(rotation_matrix(self.numbers("3dhead", 3)))

    def image_path(self, image_folder: Path, patch: Patch) -> Path:
        name = self.fields.get("face" if patch == FACE else "image", "")
        parts = [part for part in re.split(r"[/\\]", name) if part not in ("", "..")]
        return path_in(image_folder, *parts)


def find(folder: Path, request: Request) -> Dataset:
    """Find the people of GazeHub's MPIIGaze, MPIIFaceGaze or UT Multiview in a folder."""
    require_layout(folder, "Label/p00.label", _FLAT, _REAL, _RENDERED)
    label_files = _find_label_files(folder, request.for_training)
    headers: list[set[str]] = []
    for paths in label_files.values():
        headers += [_read_header(path) for path in paths]
    patch = FACE if "face" in headers[0] else EYE
    unscale = request.convention == "unscaled" and all("smat" in header for header in headers)
    image_folders = matches(folder, _IMAGE_FOLDER)
    image_folder = image_folders[0] if image_folders else folder / "Image"

    people = []
    for name, paths in label_files.items():
        images: list[Path] = []
        for path in paths:
            images += [row.image_path(image_folder, patch) for row in _read_rows(path)]
        read = partial(_person_samples, paths, image_folder, patch, unscale)
        people.append(Person(name, read, paths + images, len(images)))

    if people[0].name.startswith("s"):  # UT Multiview's people are s00 onward, and MPII's p00.
        cohort, defaults = utmultiview.SOURCE.name, utmultiview.DEFAULTS
    else:
        cohort, defaults = mpii.COHORT, mpii.DEFAULTS
    if patch == FACE:
        defaults = {**defaults, "model.name": "face_resnet"}
    source = replace(SOURCE, label_convention="unscaled") if unscale else SOURCE
    return Dataset(source, people, [patch], cohort, defaults)


def _find_label_files(folder: Path, for_training: bool) -> dict[str, list[Path]]:
    """Return each person's label file, followed by that of their rendered views if it is wanted."""
    real = matches(folder, *_REAL)
    if not real:
        real = matches(folder, *_FLAT)
    files = {path.stem.lower(): [path] for path in real}
    for path in matches(folder, *_RENDERED):
        if path.stem.lower() not in files:
            missing = path.parents[1] / "test" / path.name
            raise GazelineError(f"{missing} is missing, so there are no real views to test on.")
        if for_training:
            files[path.stem.lower()].append(path)
    return files


def _read_header(path: Path) -> set[str]:
    lines = read_lines(path)
    header = {word.lower() for word in lines[0][1]} if lines else set()
    if any(header.isdisjoint(columns) for columns in _REQUIRED_COLUMNS):
        raise GazelineError(
            f"{path} has not the header of GazeHub's MPIIGaze, MPIIFaceGaze or UT Multiview, such "
            "as: Image Origin WhichEye 3DGaze 3DHead. Its other datasets are not read."
        )
    return header


def _read_rows(path: Path) -> Iterator[_Row]:
    (_, header), *lines = read_lines(path)
    columns = [name.lower() for name in header]
    for line, words in lines:
        if len(words) != len(columns):
            raise damaged(path, f"line {line} has {len(words)} fields, not {len(columns)}")
        yield _Row(path, line, dict(zip(columns, words, strict=True)))


def _person_samples(paths: list[Path], image_folder: Path, patch: Patch, unscale: bool) -> Items:
    has_rendered_views = len(paths) > 1
    for path in paths:
        kind = path.parent.name.lower()
        for item in _file_samples(path, image_folder, patch, unscale):
            if has_rendered_views and isinstance(item, Sample):
                # Real and rendered views are numbered alike, so their kind joins their name.
                name = f"{kind}/{item.image}"
                yield replace(item, image=name, only_for="train" if kind == "synth" else "test")
            else:
                yield item


def _file_samples(path: Path, image_folder: Path, patch: Patch, unscale: bool) -> Items:
    is_right_mirrored = patch == EYE or _are_faces_mirrored(path)
    width_mm = EYE_WIDTH_MM if patch == EYE else FACE_WIDTH_MM
    for row in _read_rows(path):
        gaze_deg, head_deg = row.gaze_deg(), row.head_deg()
        if unscale:
            gaze_deg = rescaled_deg(gaze_deg, 1 / row.numbers("smat", 3)[2])
        image_path = row.image_path(image_folder, patch)
        try:
            image = read_image(image_path, patch.channels)
        except UnusableError as reason:
            yield Skipped(image_path.relative_to(image_folder.parent).as_posix(), str(reason))
            continue
        side = row.fields.get("whicheye", "left").lower()
        if side not in ("left", "right"):
            raise damaged(path, f"line {row.line} has an eye that is neither left nor right")
        if side == "right" and is_right_mirrored:
            image, gaze_deg = image[:, ::-1], mirror_gaze(gaze_deg)
            head_deg = None  # GazeHub's routine that mirrors the head's pose is faulty.
        origin = row.fields.get("origin", str(row.line)).replace("\\", "/")
        day = re.search(r"day\d+", origin)
        yield Sample(
            patch=patch_from_crop(image, width_mm, patch),
            person=path.stem.lower(),
            session=day[0] if day else None,
            image=origin,
            eye=side if patch == EYE else None,
            **angle_fields(gaze_deg, head_deg),
        )


def _are_faces_mirrored(path: Path) -> bool:
    """Return whether the faces of the rows for the right eye are stored mirrored.

    GazeHub's script mirrors them, but some copies of it do not. An image that is listed for both
    eyes tells which, since its two yaws are then equal and not opposite.
    """
    yaws_deg: dict[str, dict[str, float]] = defaultdict(dict)
    for row in _read_rows(path):
        if "origin" in row.fields and "whicheye" in row.fields:
            yaws_deg[row.fields["origin"]][row.fields["whicheye"].lower()] = row.gaze_deg()[1]
    for sides in yaws_deg.values():
        if sides.keys() == {"left", "right"} and abs(sides["left"]) > _MIN_SIGNED_YAW_DEG:
            return bool(sides["left"] * sides["right"] < 0)
    return True
