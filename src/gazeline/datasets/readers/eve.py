"""EVE: videos of eyes or faces from four cameras, with labels and screen geometry in HDF5."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from gazeline.datasets.containers import array_in, open_hdf5, read_lines
from gazeline.datasets.dataset import (
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    gaze_range,
    screen_fields,
)
from gazeline.datasets.folders import child, matches, require_layout
from gazeline.datasets.leaderboards import EVE_RATE_HZ, EVE_SCREEN_PX, write_eve
from gazeline.geometry.angles import Floats
from gazeline.geometry.normalisation import DISTANCE_MM, rescaled_deg
from gazeline.geometry.patch import FACE, PATCHES, centred, cut_patch
from gazeline.geometry.screen import Screen
from gazeline.media.paths import damaged, require_file
from gazeline.media.video import every_nth_frame
from gazeline.storage.samples.sample import Published, Role, Sample, Source

SOURCE = Source(
    name="eve",
    synthetic=False,
    credit="EVE (Park, Aksan, Zhang and Hilliges, ECCV 2020)",
    licence="non-commercial use only",
    cameras_apart=True,
    published=[
        Published(method, error_deg, step, both_eyes=True)
        for method, error_deg, step in [
            ("InitNet", 2.41, "initial"),
            ("+ SC", 2.32, "sc"),
            ("+ SC + VM", 2.26, "sc_vm"),
            ("+ SC + VM + PT, offline", 1.89, "pt"),
        ]
    ],
    differences=[
        "The val people are scored, as in the paper, so some train people choose the epoch.",
        "The released InitNet also reads head pose and earlier frames; ours reads one image.",
        "Points are not clamped to the screen, and both eyes' error is of their mean direction.",
    ],
)
DEFAULTS = {
    "model.name": "initnet",
    "split.protocol": "fixed",
    "split.validation_share": 0.1,
    "train.epochs": 2,
} | gaze_range((-45, 45), 50, 35, 40)

_PERSON, _STEP = r"(train|val|test)\d+", r"step\d+_(?!.*eye_tracker_calibration).*"
_ROLES: dict[str, Role] = {"tra": "train", "val": "test", "tes": "leaderboard"}
_RATES_HZ = {"basler": 60, "webcam_l": 30, "webcam_c": 30, "webcam_r": 30}
_WIDTHS_MM = {"eye": 128 / 3, "face": 256 / 2}  # of a patch, where its warp does not say


@dataclass(frozen=True)
class _Clip:
    """One camera's recording of one stimulus."""

    camera: str
    labels: Path
    timestamps: Path
    video: Path
    step: int


def find(folder: Path, request: Request) -> Dataset:
    require_layout(folder, "train01/step007_image_…/basler.h5", (_PERSON, _STEP, r".*\.h5"))
    source = replace(SOURCE, label_convention=request.convention or "unscaled")
    people = [_person(path, request) for path in matches(folder, _PERSON)]
    people = [person for person in people if person.files]
    return Dataset(source, people, list(PATCHES.values()), SOURCE.name, DEFAULTS, write_eve)


def _person(folder: Path, request: Request) -> Person:
    kind, clips = "face" if request.patch == FACE else "eyes", []
    role = _ROLES[folder.name[:3].lower()]
    kept_hz = EVE_RATE_HZ if role == "leaderboard" else request.rate_hz
    for stimulus in matches(folder, _STEP):
        for camera, rate_hz in _RATES_HZ.items():
            endings = (".h5", ".timestamps.txt", f"_{kind}.mp4")
            labels, timestamps, video = (child(stimulus, camera + end) for end in endings)
            is_empty = timestamps.exists() and not timestamps.stat().st_size
            if (labels.exists() or video.exists()) and not is_empty:
                labels, timestamps, video = map(require_file, (labels, timestamps, video))
                step = max(round(rate_hz / kept_hz), 1)
                clips.append(_Clip(camera, labels, timestamps, video, step))

    def read() -> Items:
        for clip in clips:
            yield from _samples(clip, folder.name.lower(), request)

    files = [path for clip in clips for path in (clip.labels, clip.timestamps, clip.video)]
    frames = sum(math.ceil(_lines(clip.timestamps) / clip.step) for clip in clips)
    return Person(folder.name.lower(), read, files, frames * (1 + (kind == "eyes")), role=role)


def _lines(path: Path) -> int:
    """Without reading them all: they are of one length."""
    with path.open("rb") as file:
        return path.stat().st_size // max(len(file.readline(64)), 1)


def _samples(clip: _Clip, person: str, request: Request) -> Items:
    try:
        times_ns = [int(words[0]) for _, words in read_lines(clip.timestamps)]  # floats would round
    except ValueError:
        raise damaged(clip.timestamps, "a line is no whole number") from None
    # The right eye is the video's left half.
    parts = ["face"] if request.patch == FACE else ["right", "left"]
    with open_hdf5(clip.labels) as file:
        keys = [f"{key}/validity" for key in file if f"{key}/validity" in file]
        if keys and (count := len(array_in(file, keys[0], None))) != len(times_ns):
            why = f"it has {len(times_ns)} lines, and {clip.labels.name} {count} frames"
            raise damaged(clip.timestamps, why)
        labels = [_Labels.read(file, part, len(times_ns), clip.step, request) for part in parts]
    for row, frame in enumerate(every_nth_frame(clip.video, clip.step, len(times_ns))):
        if frame.shape[1] != len(parts) * frame.shape[0]:
            raise damaged(clip.video, f"its frames are not {len(parts)} squares side by side")
        time_ns = times_ns[row * clip.step]
        for part, image, label in zip(parts, np.hsplit(frame, len(parts)), labels, strict=True):
            region = centred(image, image.shape[1] / label.width_mm)
            yield Sample(
                patch=cut_patch(np.ascontiguousarray(image), region, request.patch),
                person=person,
                session=clip.camera,
                image=f"{clip.video.parent.name}/{time_ns}",
                eye=None if part == "face" else part,
                time_s=time_ns / 1e9,
                **angle_fields(label.gaze_deg[row], label.head_deg[row]),
                **screen_fields(label.screen, label.projections[row]),
            )


@dataclass(frozen=True)
class _Labels:
    """Of one eye or the face, for the frames that are kept. NaN is invalid or withheld."""

    gaze_deg: Floats
    head_deg: Floats
    screen: Screen
    projections: Floats
    width_mm: float

    @staticmethod
    def read(file: h5py.File, part: str, count: int, step: int, request: Request) -> "_Labels":
        def series(key: str, *shape: int) -> Floats:
            if f"{part}_{key}" not in file:
                return np.full((count, *shape), np.nan)[::step]
            values = np.array(array_in(file, f"{part}_{key}/data", count, *shape), float)
            valid = np.ravel(array_in(file, f"{part}_{key}/validity", count)).astype(bool)
            values[~valid] = np.nan
            return values.reshape(count, *shape)[::step]

        to_camera = np.array(array_in(file, "camera_transformation", 4, 4), float)
        size_mm = EVE_SCREEN_PX * np.ravel(array_in(file, "millimeters_per_pixel", 2))
        screen = Screen(EVE_SCREEN_PX, size_mm, to_camera[:3, :3], to_camera[:3, 3])
        gaze_deg, origin_mm, turn = (
            np.degrees(series("g_tobii", 2)),
            series("o", 3),
            series("R", 3, 3),
        )
        distance_mm = np.linalg.norm(origin_mm, axis=1)
        distance_mm[distance_mm == 0] = np.nan
        projections = screen.projection(origin_mm) @ turn.mT
        if request.convention == "scaled":
            gaze_deg = rescaled_deg(gaze_deg, DISTANCE_MM / distance_mm)
            projections[..., 2] *= distance_mm[:, None] / DISTANCE_MM

        # W K Rᵀ is the virtual camera, whose width over its focal length gives the patch's.
        virtual = series("W", 3, 3) @ np.array(array_in(file, "camera_matrix", 3, 3)) @ turn.mT
        usual_mm = _WIDTHS_MM[request.patch.region]
        with np.errstate(all="ignore"):
            widths_mm = 2 * virtual[:, 0, 2] / virtual[:, 0, 0] * distance_mm
        widths_mm = widths_mm[(widths_mm > usual_mm / 2) & (widths_mm < 2 * usual_mm)]
        width_mm = float(np.median(widths_mm)) if len(widths_mm) else usual_mm
        return _Labels(gaze_deg, np.degrees(series("h", 2)), screen, projections, width_mm)
