"""`calibrate` fits one person's corrections to a recording in which they look at targets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError
from gazeline.faces.mesh import FaceFinder
from gazeline.geometry.screen import Screen
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.face_gaze import Eye, FaceGaze, combine_eyes
from gazeline.inference.profile import Pair, Profile
from gazeline.inference.rig import Rig
from gazeline.inference.runtime import OnnxModel
from gazeline.inference.target_fit import Fixations, TargetFit
from gazeline.media.recordings import find_targets, targets_path
from gazeline.media.sources import find_source
from gazeline.media.targets import (
    MAX_LAG_S,
    MIN_PLACES,
    Target,
    read_targets,
    require_same_clock,
    settled_target,
)
from gazeline.media.video import Frame
from gazeline.progress import say

_MIN_FRAMES = 3  # at a point; with fewer, a median could not drop a stray frame
_MAX_PLACES_NAMED = 10


def calibrate(
    recording: Path | str,
    targets: Path | str | None = None,
    model: OnnxModel | Path | str | None = None,
    rig: Rig | None = None,
    *,
    person: str | None = None,
    allow_synthetic: bool = False,
    face_model: FaceFinder | Path | str | None = None,
) -> Profile:
    """Fit one person's corrections to a recording in which they look at targets on a screen.

    Args:
        recording: A video of the person, who is the largest face in it.
        targets: A table with the columns `time_s`, `x_px` and `y_px`, and optionally `end_s`. Times
            count from the recording's first frame. It needs four places, and nine are better.
            By default it is `ann.targets.csv` for `ann.mp4`.
        model: A published model's folder, an exported `.onnx` file, or a URI in the current
            workspace's registry. By default it is the shipped model. The profile will work with
            this model alone.
        rig: The camera and the screen. It must have `screen_px`, unless the targets state it.
        person: The person's name. By default it is the recording's.
        allow_synthetic: Whether to accept the demo's model, which is far off on real eyes.
        face_model: As for `GazeEstimator`.

    Returns:
        A profile, which `GazeEstimator` applies and `save(path)` writes. Its `targets` hold the
        error at each place, without calibration and with a fit that left that place out. If that
        fit is no better, the profile has no `corrections`, and holds only the name and the rig.

    Raises:
        GazelineError: A file cannot be read, open eyes were seen at too few places, or the eyes do
            not follow the targets, as with a wrong clock or a mirrored recording.

    Example:
        Calibrate a person, and use their profile::

            import gazeline

            rig = gazeline.Rig.of(screen_px=(1920, 1080), screen_mm=(530, 298))
            profile = gazeline.calibrate("ann.mp4", "targets.csv", rig=rig)
            profile.save("ann.json")
            estimator = gazeline.GazeEstimator(profile="ann.json")
    """
    source = find_source(recording)
    if source.kind != "video":
        raise GazelineError(f"{recording} is a {source.kind}. Give a video, which has times.")
    if targets is None:
        targets = find_targets(Path(recording))
    if targets is None:
        beside = targets_path(Path(recording))
        raise GazelineError(f"{beside} is missing. Name the table of this recording's targets.")
    shown, rig = read_targets_for(Path(targets), Rig() if rig is None else rig)
    if not person:
        person = source.name
    estimator = GazeEstimator(
        model, rig, person=person, allow_synthetic=allow_synthetic, face_model=face_model
    )
    assert estimator.screen is not None

    with closing(source.frames()) as frames:
        faces = _estimate_frames(frames, estimator, shown)
        fit = fit_recording(faces, shown, estimator.screen, person)
    if fit.warning:
        say(fit.warning)
    return Profile(
        person=person,
        model=estimator.model.digest,
        rig=rig,
        corrections=fit.corrections(),
        targets=fit.errors,
    )


def read_targets_for(path: Path, rig: Rig) -> tuple[list[Target], Rig]:
    """Return a table's targets, and the rig with whatever the table says of the screen's size."""
    table = read_targets(path, rig.screen_px, rig.screen_mm)
    try:
        return table.targets, rig.with_screen(table.screen_px, table.screen_mm)
    except GazelineError as error:
        raise GazelineError(f"{path}: {error}") from None


def fit_recording(
    faces: Iterable[tuple[float, FaceGaze]], targets: Sequence[Target], screen: Screen, name: str
) -> TargetFit:
    """Fit a person's uncorrected faces, each with its time, to the targets that they were shown.

    Raises:
        GazelineError: Open eyes were seen at too few places, or they do not follow the targets.
    """
    first_s, last_s = _useful_times_s(targets)
    seen, time_s = [], 0.0
    for time_s, face in faces:
        if time_s >= last_s:
            break
        if face.valid and time_s >= first_s:
            seen.append((time_s, face.eyes))
    fixations = _group_by_point(seen, targets)
    _require_enough_places(fixations, targets, time_s, name)
    times_s = np.array([time_s for time_s, _ in seen])
    gaze_deg = np.array([combine_eyes(eyes).gaze_deg for _, eyes in seen])
    require_same_clock(times_s, gaze_deg, targets)
    return TargetFit.of(fixations, screen)


def _useful_times_s(targets: Sequence[Target]) -> tuple[float, float]:
    """Return the span of the targets, with room to notice that their clock is wrong."""
    return targets[0].start_s - MAX_LAG_S, targets[-1].end_s + MAX_LAG_S


def _estimate_frames(
    frames: Iterable[Frame], estimator: GazeEstimator, targets: Sequence[Target]
) -> Iterator[tuple[float, FaceGaze]]:
    """Yield each frame's time and face. No face is looked for long before the targets."""
    first_s, _ = _useful_times_s(targets)
    for frame in frames:
        assert frame.time_s is not None
        if frame.image is None or frame.time_s < first_s:
            face = estimator.without_face("not looked at")
        else:
            (face,) = estimator.estimate(frame.image, frame.time_s)
        yield frame.time_s, face


def _group_by_point(
    seen: Sequence[tuple[float, Sequence[Eye]]], targets: Sequence[Target]
) -> Fixations:
    """Gather the frames of each point of the screen, and drop the points that have too few."""
    fixations: dict[Pair, list[Sequence[Eye]]] = defaultdict(list)
    indices = settled_target(targets, [time_s for time_s, _ in seen])
    for index, (_, eyes) in zip(indices, seen, strict=True):
        if index >= 0:
            fixations[targets[index].point_px].append(eyes)
    return {point: frames for point, frames in fixations.items() if len(frames) >= _MIN_FRAMES}


def _require_enough_places(
    fixations: Fixations, targets: Sequence[Target], reached_s: float, name: str
) -> None:
    """Refuse a recording with too few places, and name the places that a usable one lacks."""
    hint = "`gazeline predict --overlay` shows what was found."
    if targets[-1].start_s > reached_s:
        hint = (
            f"The recording ends at {reached_s:.1f} s, and the last target starts at "
            f"{targets[-1].start_s:g} s. Times are seconds from the recording's start."
        )
    if len(fixations) < MIN_PLACES:
        raise GazelineError(
            f"Open eyes were seen at {len(fixations)} of the targets' places, and {MIN_PLACES} are "
            f"needed. {hint}"
        )
    places_px = dict.fromkeys(target.point_px for target in targets)
    missed = [f"({x:g}, {y:g})" for x, y in places_px if (x, y) not in fixations]
    if missed:
        listed = ", ".join(missed[:_MAX_PLACES_NAMED])
        say(f"{name}: too few frames are valid at {len(missed)} of the places: {listed}. {hint}")
