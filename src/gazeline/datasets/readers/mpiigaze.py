"""MPIIGaze: its Normalized eyes or its Original frames, limited to the evaluation lists."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazeline.datasets import mpii
from gazeline.datasets.containers import read_lines, read_numbers
from gazeline.datasets.dataset import Dataset, Items, Person, Request, angle_fields
from gazeline.datasets.folders import child, matches, require_layout
from gazeline.geometry.angles import to_angles
from gazeline.geometry.camera import HeadPose, rotation_matrix
from gazeline.geometry.normalisation import head_angles_deg
from gazeline.geometry.patch import COLOUR_EYE, EYE, centred, cut_patch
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
    differences=[mpii.HELD_OUT],
)

_NORMALIZED = ("data", "normalized", r"p\d+", r"day\d+\.mat")
_ORIGINAL = ("data", "original", r"p\d+", r"day\d+")
_LISTS = ("Evaluation Subset", "sample list for eye image")
_EYES = ("left", "right")
_PX_PER_MM, _SHAPE = 1.6, (36, 60)

Wanted = dict[str, list[tuple[str, str]]] | None  # each day's images and eyes; None is all


def find(folder: Path, request: Request) -> Dataset:
    layouts = {"normalized": [_NORMALIZED], "original": [_ORIGINAL]}.get(request.release)
    example = (
        "Data/Original/p00/day01"
        if request.release == "original"
        else "Data/Normalized/p00/day01.mat"
    )
    require_layout(folder, example, *layouts or [_NORMALIZED, _ORIGINAL])
    is_normalized = request.release != "original" and bool(matches(folder, *_NORMALIZED))
    layout, lists = _NORMALIZED if is_normalized else _ORIGINAL, child(folder, *_LISTS)
    source = SOURCE
    if not lists.is_dir():
        unlisted = "There is no Evaluation Subset, so every sample is used, and not 3,000 a person."
        source = replace(source, differences=[*source.differences, unlisted])
    if not is_normalized:
        source = replace(source, label_convention=request.convention or "scaled")

    people = []
    for person in matches(folder, *layout[:-1]):
        days = {day.stem.lower(): day for day in matches(person, layout[-1])}
        wanted = read_list(child(lists, f"{person.name}.txt")) if lists.is_dir() else None
        if is_normalized and days:
            people.append(_normalized_person(person, days, wanted))
        elif days:
            people.append(_original_person(person, days, wanted, request, source))
    patches = [EYE] if is_normalized else [EYE, COLOUR_EYE]
    return Dataset(source, people, patches, mpii.COHORT, mpii.LEAVE_ONE_OUT)


def read_list(path: Path) -> dict[str, list[tuple[str, str]]]:
    """Repeated lines are kept, as the published protocol counts them."""
    wanted = defaultdict(list)
    for number, words in read_lines(path):
        found = re.fullmatch(r"(day\d+)[/\\](\d+\.jpg) (left|right)", " ".join(words).lower())
        if not found:
            raise damaged(path, f"line {number} is not like: day08/0069.jpg left")
        wanted[found[1]].append((found[2], found[3]))
    return dict(sorted(wanted.items()))


def _normalized_person(folder: Path, days: dict[str, Path], wanted: Wanted) -> Person:
    def read() -> Items:
        for day in days if wanted is None else wanted:
            path = days.get(day, folder / f"{day}.mat")
            yield from _day_samples(path, None if wanted is None else wanted[day])

    count = sum(path.stat().st_size for path in days.values()) // 1500
    count = count if wanted is None else sum(map(len, wanted.values()))
    return Person(folder.name.lower(), read, list(days.values()), count, wanted)


def _day_samples(path: Path, wanted: list[tuple[str, str]] | None) -> Items:
    content, person, day = read_matlab(path), path.parent.name.lower(), path.stem.lower()
    # A day with one sample loses its first axis.
    names = [str(name).strip().lower() for name in np.atleast_1d(content.get("filenames", []))]
    shapes = {"image": _SHAPE, "gaze": (3,), "pose": (3,)}
    arrays = {
        eye: [
            matlab_array(content, f"data.{eye}.{key}", (-1, *shapes[key]), path) for key in shapes
        ]
        for eye in _EYES
    }
    if {len(array) for each in arrays.values() for array in each} != {len(names)}:
        raise damaged(path, "its filenames, images and labels differ in number")
    rows = {name: row for row, name in enumerate(names)}
    for name, eye in wanted or [(name, eye) for name in names for eye in _EYES]:
        if name not in rows:
            yield Skipped(f"{person}/{day}/{name}", f"listed, but not in {path.name}")
            continue
        image, gaze, pose = (array[rows[name]] for array in arrays[eye])
        yield Sample(
            patch=cut_patch(np.ascontiguousarray(image, np.uint8), centred(image, _PX_PER_MM)),
            person=person,
            session=day,
            image=f"{day}/{name}",
            eye=eye,
            **angle_fields(to_angles(gaze), head_angles_deg(rotation_matrix(pose))),
        )


def _original_person(
    folder: Path, days: dict[str, Path], wanted: Wanted, request: Request, source: Source
) -> Person:
    def read() -> Items:
        frames = (
            frame
            for day in (days if wanted is None else wanted)
            for frame in _frames(
                days.get(day, folder / day), None if wanted is None else wanted[day]
            )
        )
        return mpii.Laptop.read(folder).samples(frames, request.patch, source.label_convention)

    labels = [require_file(child(day, "annotation.txt")) for day in days.values()]
    images = matches(folder, r"day\d+", r"\d+\.jpg")
    count = len(_EYES) * len(images)
    if wanted is not None:
        names = {(day, name) for day, listed in wanted.items() for name, _ in listed}
        images = [path for path in images if (path.parent.name.lower(), path.name.lower()) in names]
        count = sum(map(len, wanted.values()))
    files = [*mpii.calibration_files(folder), *labels, *images]
    return Person(folder.name.lower(), read, files, count, wanted)


def _frames(day: Path, wanted: list[tuple[str, str]] | None) -> Iterator[mpii.Frame]:
    path = child(day, "annotation.txt")
    labels = read_numbers(path, 41)
    eyes: dict[str, list[str]] = defaultdict(list)
    for name, eye in wanted or (
        (f"{n + 1:04d}.jpg", eye) for n in range(len(labels)) for eye in _EYES
    ):
        eyes[name].append(eye)
    for name, sides in eyes.items():
        if not 1 <= (line := int(Path(name).stem)) <= len(labels):
            raise damaged(path, f"it has no line for {name}")
        target_mm, turn, place_mm, right_mm, left_mm = labels[line - 1, 26:].reshape(5, 3)
        centres_mm = [(eye, left_mm if eye == "left" else right_mm) for eye in sides]
        yield mpii.Frame(
            f"{day.name.lower()}/{name}", HeadPose.of(turn, place_mm), target_mm, centres_mm
        )
