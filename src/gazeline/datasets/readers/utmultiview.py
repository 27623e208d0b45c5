"""UT Multiview: trained on its `synth` views and tested on its real ones, read from the zips."""

import io
import re
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from gazeline.datasets.containers import open_zip, read_numbers
from gazeline.datasets.dataset import Dataset, Items, Person, Request, angle_fields, gaze_range
from gazeline.datasets.folders import child, matches, require_layout
from gazeline.errors import GazelineError, UnusableError
from gazeline.geometry.angles import to_angles
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.normalisation import head_angles_deg
from gazeline.geometry.patch import EYE, centred, cut_patch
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
DEFAULTS = {"split.folds": 3, "split.validation_share": 0.125, "train.epochs": 3} | gaze_range(
    (-50, 50), 60, 36, 36
)

_ZIP = r"\d+_(left|right)\.zip"
_VIEWS = {"test": 8, "synth": 144}
_WIDTH_MM = 37.5


def find(folder: Path, request: Request) -> Dataset:
    require_layout(folder, "s00/test/000_left.zip", (r"s\d+", "test|synth", _ZIP))
    people = []
    for person in matches(folder, r"s\d+"):
        real = matches(person, "test", _ZIP)
        rendered = matches(person, "synth", _ZIP) if request.for_training else []
        if not real and rendered:
            raise GazelineError(f"{person / 'test'} has no zips to test on. Unpack them too.")
        labels = [require_file(child(path.parent, f"{path.stem}.csv")) for path in real + rendered]
        read = partial(_samples, list(zip(real + rendered, labels, strict=True)), bool(rendered))
        count = _VIEWS["test"] * len(real) + _VIEWS["synth"] * len(rendered)
        people += [Person(person.name.lower(), read, real + rendered + labels, count)] * bool(real)
    return Dataset(SOURCE, people, [EYE], SOURCE.name, DEFAULTS)


def _samples(zips: list[tuple[Path, Path]], has_rendered: bool) -> Items:
    for path, labels_path in zips:
        kind, person = path.parent.name.lower(), path.parents[1].name.lower()
        target, eye = path.stem.lower().split("_")
        only_for: Literal["train", "test"] = "train" if kind == "synth" else "test"
        labels = read_numbers(labels_path, 9)
        with open_zip(path) as archive:
            members = {row: name for name in archive.namelist() if (row := _row(name)) is not None}
            if sorted(members) != list(range(len(labels))):
                raise damaged(
                    path, f"its images are not the {len(labels)} rows of {labels_path.name}"
                )
            for row, label in enumerate(labels):
                try:
                    image = read_image(io.BytesIO(archive.read(members[row])))
                except UnusableError as reason:
                    yield Skipped(f"{person}/{kind}/{path.name}/{members[row]}", str(reason))
                    continue
                yield Sample(
                    patch=cut_patch(image, centred(image, image.shape[1] / _WIDTH_MM)),
                    person=person,
                    image=f"{kind}/{target}/{row}",
                    eye=eye,
                    only_for=only_for if has_rendered else None,
                    **angle_fields(
                        to_angles(label[:3]), head_angles_deg(rotation_matrix(label[3:6]))
                    ),
                )


def _row(member: str) -> int | None:
    """The number in an image's name: the archive's own order is not to be trusted."""
    name = PurePosixPath(member).name
    found = re.fullmatch(r"[^.\d]*(\d+)\.(bmp|png|jpe?g)", name, re.IGNORECASE)
    return int(found[1]) if found else None
