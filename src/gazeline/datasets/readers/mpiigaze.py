"""Read MPIIGaze: its Normalized eyes or its Original frames, limited to the evaluation lists."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazeline.datasets import mpii
from gazeline.datasets.containers import read_lines, read_numbers
from gazeline.datasets.dataset import (
    EYE_WIDTH_MM,
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    patch_from_crop,
)
from gazeline.datasets.folders import Layout, matches, path_in, require_layout
from gazeline.geometry.angles import Convention, to_angles
from gazeline.geometry.camera import HeadPose, rotation_matrix
from gazeline.geometry.normalisation import head_angles_deg
from gazeline.geometry.patch import COLOUR_EYE, EYE, Patch
from gazeline.media.matlab import matlab_array, read_matlab
from gazeline.media.paths import damaged, require_file
from gazeline.storage.samples.sample import Published, Sample, Skipped, Source

SOURCE = Source(
    name="mpiigaze",
    synthetic=False,
    credit="MPIIGaze (Zhang, Sugano, Fritz and Bulling, CVPR 2015)",
    licence=mpii.LICENCE,
    label_convention="scaled",
    published=[
        Published("HybridGazeNet", 4.5),
        Published("The refinement paper's initial network", 5.73),
        Published("With SC and PT", 4.14, "pt"),
    ],
    differences=[mpii.VALIDATION_NOTE],
)

# The image's name and the eye's side, for each sample of a day.
type DayList = list[tuple[str, str]]
type EvaluationList = dict[str, DayList]

_NORMALIZED = ("data", "normalized", r"p\d+", r"day\d+\.mat")
_ORIGINAL = ("data", "original", r"p\d+", r"day\d+")
_LAYOUTS: dict[str, list[Layout]] = {
    "auto": [_NORMALIZED, _ORIGINAL],
    "normalized": [_NORMALIZED],
    "original": [_ORIGINAL],
}
_NO_LISTS_NOTE = "There is no Evaluation Subset, so every sample is used, and not 3,000 a person."
_EYES = ("left", "right")
_EYE_SHAPE = (36, 60)
_BYTES_PER_SAMPLE = 1500  # roughly, in a compressed .mat file


def find(folder: Path, request: Request) -> Dataset:
    """Find MPIIGaze's people in a folder, in the Normalized release if both are there."""
    example = "Data/Normalized/p00/day01.mat"
    if request.release == "original":
        example = "Data/Original/p00/day01"
    require_layout(folder, example, *_LAYOUTS[request.release])
    is_normalized = request.release != "original" and bool(matches(folder, *_NORMALIZED))
    *person_layout, day_pattern = _NORMALIZED if is_normalized else _ORIGINAL
    lists = path_in(folder, "Evaluation Subset", "sample list for eye image")
    source = SOURCE
    if not lists.is_dir():
        source = replace(source, differences=[*source.differences, _NO_LISTS_NOTE])
    if not is_normalized and request.convention is not None:
        source = replace(source, label_convention=request.convention)

    people = []
    for person in matches(folder, *person_layout):
        days = {path.stem.lower(): path for path in matches(person, day_pattern)}
        listed = read_list(path_in(lists, f"{person.name}.txt")) if lists.is_dir() else None
        if not days:
            continue
        if is_normalized:
            people.append(_normalized_person(person, days, listed))
        else:
            convention = source.label_convention
            people.append(_original_person(person, days, listed, request.patch, convention))
    patches = [EYE] if is_normalized else [EYE, COLOUR_EYE]
    return Dataset(source, people, patches, cohort=mpii.COHORT, defaults=mpii.DEFAULTS)


def read_list(path: Path) -> EvaluationList:
    """Read a person's evaluation list, by day. Repeats are kept, as the protocol counts them."""
    listed = defaultdict(list)
    for line, words in read_lines(path):
        match = re.fullmatch(r"(day\d+)[/\\](\d+\.jpg) (left|right)", " ".join(words).lower())
        if not match:
            raise damaged(path, f"line {line} is not like: day08/0069.jpg left")
        day, image, eye = match.groups()
        listed[day].append((image, eye))
    return dict(sorted(listed.items()))


def _normalized_person(
    folder: Path, days: dict[str, Path], listed: EvaluationList | None
) -> Person:
    def read() -> Items:
        if listed is None:
            for path in days.values():
                yield from _normalized_samples(path, None)
        else:
            for day, wanted in listed.items():
                yield from _normalized_samples(days.get(day, folder / f"{day}.mat"), wanted)

    if listed is None:
        count = sum(path.stat().st_size for path in days.values()) // _BYTES_PER_SAMPLE
    else:
        count = sum(len(wanted) for wanted in listed.values())
    return Person(folder.name.lower(), read, list(days.values()), count, facts=listed)


def _normalized_samples(path: Path, wanted: DayList | None) -> Items:
    """Yield the wanted samples in one day's file, or else all of them."""
    person, day = path.parent.name.lower(), path.stem.lower()
    variables = read_matlab(path)
    # A day with one sample has lost its first axis.
    names = [str(name).strip().lower() for name in np.atleast_1d(variables.get("filenames", []))]
    images, gazes, poses = {}, {}, {}
    for eye in _EYES:
        images[eye] = matlab_array(variables, f"data.{eye}.image", (-1, *_EYE_SHAPE), path)
        gazes[eye] = matlab_array(variables, f"data.{eye}.gaze", (-1, 3), path)
        poses[eye] = matlab_array(variables, f"data.{eye}.pose", (-1, 3), path)
        if not len(images[eye]) == len(gazes[eye]) == len(poses[eye]) == len(names):
            raise damaged(path, "its filenames, images and labels differ in number")
    if wanted is None:
        wanted = list(itertools.product(names, _EYES))
    rows = {name: row for row, name in enumerate(names)}
    for name, eye in wanted:
        if name not in rows:
            yield Skipped(f"{person}/{day}/{name}", f"listed, but not in {path.name}")
            continue
        row = rows[name]
        head_deg = head_angles_deg(rotation_matrix(poses[eye][row]))
        yield Sample(
            patch=patch_from_crop(images[eye][row], EYE_WIDTH_MM, EYE),
            person=person,
            session=day,
            image=f"{day}/{name}",
            eye=eye,
            **angle_fields(to_angles(gazes[eye][row]), head_deg),
        )


def _original_person(
    folder: Path,
    days: dict[str, Path],
    listed: EvaluationList | None,
    patch: Patch,
    convention: Convention,
) -> Person:
    def frames() -> Iterator[mpii.FrameLabels]:
        if listed is None:
            for path in days.values():
                yield from _frame_labels(path, None)
        else:
            for day, wanted in listed.items():
                yield from _frame_labels(days.get(day, folder / day), wanted)

    def read() -> Items:
        return mpii.Laptop.read(folder).samples(frames(), patch, convention)

    label_files = [require_file(path_in(day, "annotation.txt")) for day in days.values()]
    images = matches(folder, r"day\d+", r"\d+\.jpg")
    count = len(_EYES) * len(images)
    if listed is not None:
        names: set[str] = set()
        for day, wanted in listed.items():
            names.update(f"{day}/{name}" for name, _ in wanted)
        images = [path for path in images if f"{path.parent.name}/{path.name}".lower() in names]
        count = sum(len(wanted) for wanted in listed.values())
    files = [*mpii.calibration_files(folder), *label_files, *images]
    return Person(folder.name.lower(), read, files, count, facts=listed)


def _frame_labels(day: Path, wanted: DayList | None) -> Iterator[mpii.FrameLabels]:
    """Yield the labels of the wanted frames in one day's folder, or else of all of them."""
    path = path_in(day, "annotation.txt")
    labels = read_numbers(path, 41)  # Line k belongs to image k, both counted from 1.
    if wanted is None:
        names = [f"{line:04d}.jpg" for line in range(1, len(labels) + 1)]
        wanted = list(itertools.product(names, _EYES))
    eyes_by_image = defaultdict(list)
    for name, eye in wanted:
        eyes_by_image[name].append(eye)
    for name, eyes in eyes_by_image.items():
        line = int(Path(name).stem)
        if not 1 <= line <= len(labels):
            raise damaged(path, f"it has no line for {name}")
        # The first 26 numbers are pixels: 12 landmarks of the eyes, and the point on the screen.
        vectors = labels[line - 1, 26:].reshape(5, 3)
        target_mm, rotation_vector, translation_mm, right_mm, left_mm = vectors
        centres_mm = [(eye, left_mm if eye == "left" else right_mm) for eye in eyes]
        head = HeadPose.of(rotation_vector, translation_mm)
        yield mpii.FrameLabels(f"{day.name.lower()}/{name}", head, target_mm, centres_mm)
