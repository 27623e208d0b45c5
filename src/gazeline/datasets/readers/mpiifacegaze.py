"""MPIIFaceGaze: its original frames, for faces or eyes, or its normalized faces."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazeline.datasets import mpii
from gazeline.datasets.containers import array_in, open_hdf5, read_lines, to_numbers
from gazeline.datasets.dataset import Dataset, Items, Person, Request, angle_fields
from gazeline.datasets.folders import Layout, matches, require_layout
from gazeline.geometry.camera import HeadPose
from gazeline.geometry.patch import FACE, PATCHES, centred, cut_patch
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
    differences=[mpii.HELD_OUT],
)
DEFAULTS = mpii.LEAVE_ONE_OUT | {"model.name": "face_resnet"}

_ORIGINAL, _NORMALIZED = (r"p\d+", r"p\d+\.txt"), (r"p\d+\.mat",)
_RELEASES: dict[str, list[Layout]] = {
    "auto": [_ORIGINAL, _NORMALIZED],
    "original": [_ORIGINAL],
    "normalized": [_NORMALIZED],
}
# A normalized file follows its person's evaluation list: 1,500 lines for the left eye, and then
# 1,500 for the right, whose faces and labels are stored mirrored.
_FIRST_MIRRORED_ROW = 1500


def find(folder: Path, request: Request) -> Dataset:
    layouts = _RELEASES[request.release]
    example = "p00.mat" if request.release == "normalized" else "p00/p00.txt"
    require_layout(folder, example, *layouts)
    if request.release != "normalized" and (lists := matches(folder, *_ORIGINAL)):
        once = "Each image counts once; the published lists repeat some, to make 3,000 a person."
        source = replace(
            SOURCE,
            label_convention=request.convention or "unscaled",
            differences=[*SOURCE.differences, once],
        )
        people = [_original_person(path, request, source) for path in lists]
        return Dataset(source, people, list(PATCHES.values()), mpii.COHORT, DEFAULTS)
    people = [_normalized_person(path) for path in matches(folder, *_NORMALIZED)]
    return Dataset(SOURCE, people, [FACE], mpii.COHORT, DEFAULTS)


def _original_person(path: Path, request: Request, source: Source) -> Person:
    def frame(number: int, words: list[str]) -> mpii.Frame:
        numbers = to_numbers(words[1:], 26, path, number)
        turn, place_mm, face_mm, target_mm = numbers[14:].reshape(4, 3)
        head = HeadPose.of(turn, place_mm)
        eyes = [(eye, head.centre_mm(eye)) for eye in ("left", "right")]
        centres_mm = [(None, face_mm)] if request.patch == FACE else eyes
        if not (name := re.fullmatch(r"(day\d+)[/\\](\w+\.\w+)", words[0].lower())):
            raise damaged(path, f"line {number} names no image like day01/0005.jpg")
        return mpii.Frame(f"{name[1]}/{name[2]}", head, target_mm, centres_mm)

    def read() -> Items:
        frames = (frame(*line) for line in read_lines(path))
        return mpii.Laptop.read(path.parent).samples(frames, request.patch, source.label_convention)

    images = matches(path.parent, r"day\d+", ".*")
    files = [path, *mpii.calibration_files(path.parent), *images]
    return Person(
        path.parent.name.lower(), read, files, len(images) * (1 + (request.patch != FACE))
    )


def _normalized_person(path: Path) -> Person:
    def read() -> Items:
        with open_hdf5(path) as file:
            images = array_in(file, "Data/data", None, 3, None, None)
            labels = array_in(file, "Data/label", len(images), None)[:, :4]
            if labels.shape[1] < 4:
                raise damaged(path, "Data/label has under four columns")
            labels_deg = np.degrees(labels.astype(float))
            # Copies disagree on the signs, but everyone looks down from a laptop's camera.
            if np.median(labels_deg[:, 0]) > 3:
                say(
                    f"{path} looks up on average, so its signs are taken to be the reverse of ours."
                )
                labels_deg *= -1
            labels_deg[_FIRST_MIRRORED_ROW:] *= [1, -1, 1, -1]
            for row, label_deg in enumerate(labels_deg):
                stored = images[row][::-1].transpose(1, 2, 0)
                if row >= _FIRST_MIRRORED_ROW:
                    stored = stored[:, ::-1]
                image = np.ascontiguousarray(stored, np.uint8)
                region = centred(image, FACE.px_per_mm * image.shape[1] / FACE.width_px)
                fields = angle_fields(label_deg[:2], label_deg[2:])
                yield Sample(cut_patch(image, region, FACE), name, f"{row:04d}", None, **fields)

    name = path.stem.lower()
    with open_hdf5(path) as file:
        return Person(name, read, [path], len(array_in(file, "Data/data", None, 3, None, None)))
