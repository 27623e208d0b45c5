"""`calibrate` fits one person's corrections to a recording in which they look at targets.

Each eye gets a gain and an offset on each axis. They are fitted in the eye's virtual camera, so
that they hold as the head moves.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError
from gazeline.faces.mesh import FaceFinder
from gazeline.geometry.angles import Floats, angular_error_deg, to_angles
from gazeline.geometry.screen import Screen, point_px
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.face_gaze import Eye, combine_eyes
from gazeline.inference.profile import Correction, Pair, Profile, TargetError, correct_eyes
from gazeline.inference.rig import Rig
from gazeline.inference.runtime import OnnxModel
from gazeline.media.sources import FrameSource, find_source
from gazeline.media.targets import (
    MAX_LAG_S,
    MIN_PLACES,
    Target,
    read_targets,
    require_same_clock,
    require_same_direction,
    settled_target,
)
from gazeline.progress import say
from gazeline.refinement.calibration_rows import fitted_line, line_terms

# For each point of the screen, the eyes in each frame in which the person looked at it.
Fixations = Mapping[Pair, Sequence[Sequence[Eye]]]

_MIN_FRAMES = 3  # at a point; with fewer, a median could not drop a stray frame
_MAX_GAIN_CHANGE = 1.0  # a model that meets another camera often sees half of a movement

# A point is taken as missed if its residual is several times the median one, and is not small.
_FIT_PASSES = 3
_OUTLIER_MEDIANS = 3
_MIN_OUTLIER_DEG = 3.0

_MAX_PLACES_NAMED = 10


def calibrate(
    recording: Path | str,
    targets: Path | str,
    model: OnnxModel | Path | str,
    rig: Rig,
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
        model: A published model's folder, an exported `.onnx` file, or a URI in the current
            workspace's registry. The profile will work with this model alone.
        rig: The camera and the screen. It must have `screen_px`, unless the targets state it.
        person: The person's name. By default it is the recording's.
        allow_synthetic: Whether to accept a model that was trained on synthetic eyes alone.
        face_model: As for `GazeEstimator`.

    Returns:
        A profile, which `GazeEstimator` applies and `save(path)` writes. Its `targets` hold the
        error at each place, without calibration and with a fit that left that place out.

    Raises:
        GazelineError: A file cannot be read, open eyes were seen at too few places, or the eyes do
            not follow the targets, as with a wrong clock or a mirrored recording.

    Example:
        Calibrate a person, and use their profile::

            import gazeline

            rig = gazeline.Rig.of(screen_px=(1920, 1080), screen_mm=(530, 298))
            profile = gazeline.calibrate("ann.mp4", "targets.csv", "outputs/model", rig)
            profile.save("ann.json")
            estimator = gazeline.GazeEstimator("outputs/model", profile="ann.json")
    """
    source = find_source(recording)
    if source.kind != "video":
        raise GazelineError(f"{recording} is a {source.kind}. Give a video, which has times.")
    table = read_targets(Path(targets), rig.screen_px, rig.screen_mm)
    rig = rig.model_copy(update={"screen_px": table.screen_px, "screen_mm": table.screen_mm})
    shown, screen = table.targets, rig.screen()
    assert screen is not None
    if not person:
        person = source.name
    estimator = GazeEstimator(
        model, rig, person=person, allow_synthetic=allow_synthetic, face_model=face_model
    )

    seen, reached_s = _read_valid_frames(source, estimator, shown)
    fixations = _group_by_point(seen, shown)
    _require_enough_places(fixations, shown, reached_s)
    times_s = np.array([time_s for time_s, _ in seen])
    gaze_deg = np.array([combine_eyes(eyes).gaze_deg for _, eyes in seen])
    require_same_clock(times_s, gaze_deg, shown)
    return Profile(
        person=person,
        model=estimator.model.digest,
        rig=rig,
        corrections=fit_corrections(fixations, screen),
        targets=leave_one_out_errors(fixations, screen),
    )


def fit_corrections(fixations: Fixations, screen: Screen) -> dict[str, Correction]:
    """Return the correction of each eye, by its side."""
    medians = _median_directions(fixations, screen)
    pairs_deg: list[Floats] = []
    for by_point in medians.values():
        pairs_deg += by_point.values()
    predicted_deg, true_deg = np.stack(pairs_deg, axis=1)
    require_same_direction(predicted_deg, true_deg)
    return {side: _fit_line(list(by_point.values())) for side, by_point in medians.items()}


def leave_one_out_errors(fixations: Fixations, screen: Screen) -> list[TargetError]:
    """Score each point with a fit that saw none of its frames, however often it was shown."""
    medians = _median_directions(fixations, screen)
    errors = []
    for target_px, frames in fixations.items():
        corrections = {}
        for side, by_point in medians.items():
            others_deg = [pair for other_px, pair in by_point.items() if other_px != target_px]
            if others_deg:
                corrections[side] = _fit_line(others_deg)
        before_deg, before_px = _mean_error(target_px, frames, {}, screen)
        after_deg, after_px = _mean_error(target_px, frames, corrections, screen)
        errors.append(
            TargetError(
                point_px=target_px,
                frames=len(frames),
                error_deg=(before_deg, after_deg),
                error_px=(before_px, after_px),
            )
        )
    return errors


def _read_valid_frames(
    source: FrameSource, estimator: GazeEstimator, targets: Sequence[Target]
) -> tuple[list[tuple[float, Sequence[Eye]]], float]:
    """Return the time and the eyes of each valid frame near the targets, and the last time read."""
    first_s, last_s = targets[0].start_s - MAX_LAG_S, targets[-1].end_s + MAX_LAG_S
    seen, time_s = [], 0.0
    with closing(source.frames()) as frames:
        for frame in frames:
            time_s = 0.0 if frame.time_s is None else frame.time_s
            if time_s >= last_s:
                break
            if frame.image is not None and time_s >= first_s:
                (face,) = estimator.estimate(frame.image, time_s)
                if face.valid:
                    seen.append((time_s, face.eyes))
    return seen, time_s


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
    fixations: Fixations, targets: Sequence[Target], reached_s: float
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
        say(f"No open eyes were seen at {len(missed)} of the targets' places: {listed}. {hint}")


def _median_directions(fixations: Fixations, screen: Screen) -> dict[str, dict[Pair, Floats]]:
    """Return, by side and point, the predicted and the true direction as one (2, 2) array.

    Each is the median over the point's frames, so that a glance away does not count.
    """
    medians: dict[str, dict[Pair, Floats]] = defaultdict(dict)
    for target_px, frames in fixations.items():
        target_mm = screen.to_camera_mm(target_px)
        pairs_deg = defaultdict(list)
        for eye in itertools.chain.from_iterable(frames):
            true_deg = eye.view.label_deg(target_mm - eye.view.centre_mm)
            pairs_deg[eye.side].append([eye.gaze_deg, true_deg])
        for side, of_side_deg in pairs_deg.items():
            medians[side][target_px] = np.median(of_side_deg, axis=0)
    return medians


def _fit_line(pairs_deg: Sequence[Floats]) -> Correction:
    """Fit a gain and an offset to (predicted, true) pairs. Each pass drops the last's outliers."""
    predicted_deg, true_deg = np.stack(pairs_deg, axis=1)
    inliers = np.ones(len(predicted_deg), bool)
    for _ in range(_FIT_PASSES):
        sums = line_terms(inliers, predicted_deg, true_deg - predicted_deg).sum(axis=0)
        (slope,), (offset_deg,) = fitted_line(sums[None], _MAX_GAIN_CHANGE)
        residuals_deg = np.linalg.norm((1 + slope) * predicted_deg + offset_deg - true_deg, axis=1)
        limit_deg = max(_OUTLIER_MEDIANS * np.median(residuals_deg), _MIN_OUTLIER_DEG)
        inliers = residuals_deg <= limit_deg
    return Correction(gain=(1 + slope).tolist(), offset_deg=offset_deg.tolist())


def _mean_error(
    target_px: Pair,
    frames: Sequence[Sequence[Eye]],
    corrections: Mapping[str, Correction],
    screen: Screen,
) -> tuple[float, float | None]:
    """Return the mean error in degrees, and in pixels if any ray meets the screen's plane."""
    rays = [combine_eyes(correct_eyes(eyes, corrections)) for eyes in frames]
    origins_mm = np.array([ray.origin_mm for ray in rays])
    gaze_deg = np.array([ray.gaze_deg for ray in rays])
    true_deg = to_angles(screen.to_camera_mm(target_px) - origins_mm)
    error_deg = float(angular_error_deg(gaze_deg, true_deg).mean())
    points_px = point_px(screen.projection(origins_mm), gaze_deg)
    errors_px = np.linalg.norm(points_px - target_px, axis=1)
    errors_px = errors_px[np.isfinite(errors_px)]
    return error_deg, float(errors_px.mean()) if len(errors_px) else None
