"""Read MPIIFaceGaze: its original frames, for faces or eyes, or its normalized faces."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gazeline.datasets import mpii
from gazeline.datasets.containers import hdf5_array, open_hdf5, parse_numbers, read_lines
from gazeline.datasets.dataset import (
    FACE_WIDTH_MM,
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    patch_from_crop,
)
from gazeline.datasets.folders import Layout, matches, require_layout
from gazeline.geometry.angles import Convention, Floats
from gazeline.geometry.camera import HeadPose
from gazeline.geometry.mirroring import mirror_gaze
from gazeline.geometry.patch import FACE, PATCHES, Patch
from gazeline.media.paths import damaged
from gazeline.progress import say
from gazeline.storage.samples.sample import Published, Sample, Source

SOURCE = Source(
    name="mpiifacegaze",
    synthetic=False,
    credit="MPIIFaceGaze (Zhang, Sugano, Fritz and Bulling, CVPRW 2017)",
    licence=mpii.LICENCE,
    published=[
        Published("The refinement paper's initial network, on faces", 4.83),
        Published("With SC and PT", 3.02, "pt"),
    ],
    differences=[mpii.VALIDATION_NOTE],
)
DEFAULTS = {**mpii.DEFAULTS, "model.name": "face_resnet"}

_ORIGINAL = (r"p\d+", r"p\d+\.txt")
_NORMALIZED = (r"p\d+\.mat",)
_LAYOUTS: dict[str, list[Layout]] = {
    "auto": [_ORIGINAL, _NORMALIZED],
    "original": [_ORIGINAL],
    "normalized": [_NORMALIZED],
}
_NO_REPEATS_NOTE = (
    "Each image counts once; the published lists repeat some, to make 3,000 a person."
)
_FACES_SHAPE = (None, 3, None, None)  # (samples, BGR, height, width)
# A normalized file follows its person's evaluation list: 1,500 lines for the left eye, and then
# 1,500 for the right, whose faces and labels are stored mirrored.
_FIRST_MIRRORED_ROW = 1500
# Copies of the normalized release disagree on the signs. People look down from a laptop's camera,
# so a median pitch above this shows that a copy's signs are the reverse of ours.
_MAX_MEDIAN_PITCH_DEG = 3


def find(folder: Path, request: Request) -> Dataset:
    """Find MPIIFaceGaze's people in a folder, in the original release if both are there."""
    example = "p00.mat" if request.release == "normalized" else "p00/p00.txt"
    require_layout(folder, example, *_LAYOUTS[request.release])
    label_files = matches(folder, *_ORIGINAL)
    if request.release == "normalized" or not label_files:
        people = [_normalized_person(path) for path in matches(folder, *_NORMALIZED)]
        return Dataset(SOURCE, people, [FACE], cohort=mpii.COHORT, defaults=DEFAULTS)
    convention: Convention = "scaled" if request.convention == "scaled" else "unscaled"
    differences = [*SOURCE.differences, _NO_REPEATS_NOTE]
    source = replace(SOURCE, label_convention=convention, differences=differences)
    people = [_original_person(path, request.patch, convention) for path in label_files]
    return Dataset(source, people, list(PATCHES.values()), cohort=mpii.COHORT, defaults=DEFAULTS)


def _original_person(label_file: Path, patch: Patch, convention: Convention) -> Person:
    folder = label_file.parent

    def read() -> Items:
        frames = _frame_labels(label_file, patch)
        return mpii.Laptop.read(folder).samples(frames, patch, convention)

    images = matches(folder, r"day\d+", ".*")
    files = [label_file, *mpii.calibration_files(folder), *images]
    samples_per_image = 1 if patch == FACE else 2
    return Person(folder.name.lower(), read, files, samples_per_image * len(images))


def _frame_labels(path: Path, patch: Patch) -> Iterator[mpii.FrameLabels]:
    for line, words in read_lines(path):
        # The first 14 numbers are pixels: the point on the screen, and six facial landmarks.
        numbers = parse_numbers(words[1:], 26, path, line)
        rotation_vector, translation_mm, face_mm, target_mm = numbers[14:].reshape(4, 3)
        head = HeadPose.of(rotation_vector, translation_mm)
        centres_mm: list[tuple[str | None, Floats]] = [(None, face_mm)]
        if patch != FACE:
            centres_mm = [(eye, head.centre_mm(eye)) for eye in ("left", "right")]
        image = words[0].lower().replace("\\", "/")
        if not re.fullmatch(r"day\d+/\w+\.\w+", image):
            raise damaged(path, f"line {line} names no image like day01/0005.jpg")
        yield mpii.FrameLabels(image, head, target_mm, centres_mm)


def _normalized_person(path: Path) -> Person:
    with open_hdf5(path) as file:
        count = len(hdf5_array(file, "Data/data", *_FACES_SHAPE))
    return Person(path.stem.lower(), partial(_normalized_samples, path), [path], count)


def _normalized_samples(path: Path) -> Items:
    with open_hdf5(path) as file:
        faces = hdf5_array(file, "Data/data", *_FACES_SHAPE)
        # The first four columns are the gaze's pitch and yaw and then the head's, in radians.
        labels = hdf5_array(file, "Data/label", len(faces), None)[:, :4]
        if labels.shape[1] < 4:
            raise damaged(path, "Data/label has under four columns")
        labels_deg = np.degrees(labels.astype(float))
        if np.median(labels_deg[:, 0]) > _MAX_MEDIAN_PITCH_DEG:
            say(f"{path} looks up on average, so its signs are taken to be the reverse of ours.")
            labels_deg *= -1
        for row, label_deg in enumerate(labels_deg):
            gaze_deg, head_deg = label_deg[:2], label_deg[2:]
            rgb = faces[row][::-1].transpose(1, 2, 0)
            if row >= _FIRST_MIRRORED_ROW:
                rgb = rgb[:, ::-1]
                gaze_deg, head_deg = mirror_gaze(gaze_deg), mirror_gaze(head_deg)
            yield Sample(
                patch=patch_from_crop(rgb, FACE_WIDTH_MM, FACE),
                person=path.stem.lower(),
                image=f"{row:04d}",
                eye=None,
                **angle_fields(gaze_deg, head_deg),
            )
