"""Read EVE: videos of eyes or faces from four cameras, with labels and geometry in HDF5 files."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from gazeline.datasets.containers import hdf5_array, open_hdf5, read_lines
from gazeline.datasets.dataset import (
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    gaze_range,
    patch_from_crop,
    screen_fields,
)
from gazeline.datasets.folders import matches, path_in, require_layout
from gazeline.datasets.leaderboards import EVE_RATE_HZ, EVE_SCREEN_PX, write_eve
from gazeline.geometry.angles import Floats
from gazeline.geometry.normalisation import DISTANCE_MM, rescaled_deg
from gazeline.geometry.patch import FACE, PATCHES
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
        Published("InitNet", 2.41, "initial", both_eyes=True),
        Published("+ SC", 2.32, "sc", both_eyes=True),
        Published("+ SC + VM", 2.26, "sc_vm", both_eyes=True),
        Published("+ SC + VM + PT, offline", 1.89, "pt", both_eyes=True),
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
    **gaze_range(pitch_deg=(-45, 45), yaw_deg=50, head_pitch_deg=35, head_yaw_deg=40),
}

_PERSON = r"(train|val|test)\d+"
_STIMULUS = r"step\d+_(?!.*eye_tracker_calibration).*"
_ROLES: dict[str, Role] = {"train": "train", "val": "test", "test": "leaderboard"}
_CAMERA_RATES_HZ = {"basler": 60, "webcam_l": 30, "webcam_c": 30, "webcam_r": 30}
# An image is taken to be this wide if its stored warp gives no likely width.
_DEFAULT_WIDTHS_MM = {"eye": 128 / 3, "face": 256 / 2}


@dataclass(frozen=True)
class _Clip:
    """One camera's recording of one stimulus, of which every `step`-th frame is kept."""

    camera: str
    labels: Path
    timestamps: Path
    video: Path
    step: int


@dataclass(frozen=True)
class _Labels:
    """The labels of one eye or the face, for N kept frames. NaN is invalid or withheld."""

    gaze_deg: Floats  # (N, 2)
    head_deg: Floats  # (N, 2)
    screen: Screen
    projections: Floats  # (N, 3, 3), from the gaze vector to the screen's pixels
    width_mm: float  # of the eye's or face's image


def find(folder: Path, request: Request) -> Dataset:
    """Find EVE's people in a folder."""
    require_layout(folder, "train01/step007_image_…/basler.h5", (_PERSON, _STIMULUS, r".*\.h5"))
    source = SOURCE
    if request.convention is not None:
        source = replace(SOURCE, label_convention=request.convention)
    people = [_person(path, request) for path in matches(folder, _PERSON)]
    return Dataset(
        source,
        [person for person in people if person.files],
        list(PATCHES.values()),
        cohort=SOURCE.name,
        defaults=DEFAULTS,
        write_leaderboard=write_eve,
    )


def _person(folder: Path, request: Request) -> Person:
    name = folder.name.lower()
    role = _ROLES[name.rstrip("0123456789")]
    rate_hz = EVE_RATE_HZ if role == "leaderboard" else request.rate_hz
    clips = _find_clips(folder, "face" if request.patch == FACE else "eyes", rate_hz)

    def read() -> Items:
        for clip in clips:
            yield from _clip_samples(clip, name, request)

    files, frame_count = [], 0
    for clip in clips:
        files += [clip.labels, clip.timestamps, clip.video]
        frame_count += math.ceil(_estimate_line_count(clip.timestamps) / clip.step)
    return Person(name, read, files, frame_count * len(_parts(request)), role=role)


def _parts(request: Request) -> list[str]:
    """Return what the video's frames show, from left to right, as EVE's labels name it."""
    return ["face"] if request.patch == FACE else ["right", "left"]


def _find_clips(folder: Path, video_kind: str, rate_hz: float) -> list[_Clip]:
    clips = []
    for stimulus in matches(folder, _STIMULUS):
        for camera, camera_rate_hz in _CAMERA_RATES_HZ.items():
            labels = path_in(stimulus, f"{camera}.h5")
            timestamps = path_in(stimulus, f"{camera}.timestamps.txt")
            video = path_in(stimulus, f"{camera}_{video_kind}.mp4")
            is_absent = not labels.exists() and not video.exists()
            is_empty = timestamps.exists() and timestamps.stat().st_size == 0
            if is_absent or is_empty:  # A camera may have no frames of a stimulus.
                continue
            for path in (labels, timestamps, video):
                require_file(path)
            step = max(round(camera_rate_hz / rate_hz), 1)
            clips.append(_Clip(camera, labels, timestamps, video, step))
    return clips


def _estimate_line_count(path: Path) -> int:
    """Count a timestamp file's lines from its size, since they are all of one length."""
    with path.open("rb") as file:
        return path.stat().st_size // max(len(file.readline(64)), 1)


def _clip_samples(clip: _Clip, person: str, request: Request) -> Items:
    times_ns = _read_timestamps_ns(clip.timestamps)
    count, parts = len(times_ns), _parts(request)
    with open_hdf5(clip.labels) as file:
        _require_frame_count(file, count, clip)
        labels = {part: _read_labels(file, part, count, clip.step, request) for part in parts}
    for row, frame in enumerate(every_nth_frame(clip.video, clip.step, count)):
        if frame.shape[1] != len(parts) * frame.shape[0]:
            raise damaged(clip.video, f"its frames are not {len(parts)} squares side by side")
        time_ns = times_ns[row * clip.step]
        for part, image in zip(parts, np.hsplit(frame, len(parts)), strict=True):
            own = labels[part]
            yield Sample(
                patch=patch_from_crop(image, own.width_mm, request.patch),
                person=person,
                session=clip.camera,
                image=f"{clip.video.parent.name}/{time_ns}",
                eye=None if part == "face" else part,
                time_s=time_ns / 1e9,
                **angle_fields(own.gaze_deg[row], own.head_deg[row]),
                **screen_fields(own.screen, own.projections[row]),
            )


def _read_timestamps_ns(path: Path) -> list[int]:
    try:
        return [int(words[0]) for _, words in read_lines(path)]  # A float would round them.
    except ValueError:
        raise damaged(path, "a line is no whole number") from None


def _require_frame_count(file: h5py.File, count: int, clip: _Clip) -> None:
    """Blame the timestamps if they disagree with the labels, since only text is cut silently."""
    keys = [f"{group}/validity" for group in file if f"{group}/validity" in file]
    if not keys:
        return
    label_count = len(hdf5_array(file, keys[0], None))
    if label_count != count:
        cause = f"it has {count} lines, and {clip.labels.name} {label_count} frames"
        raise damaged(clip.timestamps, cause)


def _read_labels(file: h5py.File, part: str, count: int, step: int, request: Request) -> _Labels:
    def per_frame(key: str, *shape: int) -> Floats:
        group = f"{part}_{key}"
        if group not in file:
            return np.full((count, *shape), np.nan)[::step]
        values = np.array(hdf5_array(file, f"{group}/data", count, *shape), float)
        is_valid = np.ravel(hdf5_array(file, f"{group}/validity", count)).astype(bool)
        values[~is_valid] = np.nan
        return values.reshape(count, *shape)[::step]

    to_camera = np.array(hdf5_array(file, "camera_transformation", 4, 4), float)
    size_mm = EVE_SCREEN_PX * np.ravel(hdf5_array(file, "millimeters_per_pixel", 2))
    screen = Screen(EVE_SCREEN_PX, size_mm, to_camera[:3, :3], to_camera[:3, 3])
    gaze_deg = np.degrees(per_frame("g_tobii", 2))
    head_deg = np.degrees(per_frame("h", 2))
    origins_mm = per_frame("o", 3)
    rotations = per_frame("R", 3, 3)  # from the real camera's frame to the virtual one's
    distances_mm = np.linalg.norm(origins_mm, axis=1)
    distances_mm[distances_mm == 0] = np.nan
    projections = screen.projection(origins_mm) @ rotations.mT
    if request.convention == "scaled":
        gaze_deg = rescaled_deg(gaze_deg, DISTANCE_MM / distances_mm)
        projections[..., 2] *= distances_mm[:, None] / DISTANCE_MM

    camera_matrix = np.array(hdf5_array(file, "camera_matrix", 3, 3))
    virtual_matrices = per_frame("W", 3, 3) @ camera_matrix @ rotations.mT
    default_mm = _DEFAULT_WIDTHS_MM[request.patch.region]
    width_mm = _image_width_mm(virtual_matrices, distances_mm, default_mm)
    return _Labels(gaze_deg, head_deg, screen, projections, width_mm)


def _image_width_mm(virtual_matrices: Floats, distances_mm: Floats, default_mm: float) -> float:
    """Work out how much of the face a clip's images span, which EVE does not document.

    For each frame, that is the virtual camera's width over its focal length, times the distance.
    """
    widths_px, focal_lengths_px = 2 * virtual_matrices[:, 0, 2], virtual_matrices[:, 0, 0]
    with np.errstate(all="ignore"):
        widths_mm = widths_px / focal_lengths_px * distances_mm
    likely_mm = widths_mm[(widths_mm > default_mm / 2) & (widths_mm < 2 * default_mm)]
    return float(np.median(likely_mm)) if len(likely_mm) else default_mm
