"""Fit one person from a recording in which they look at targets: `gazeline calibrate`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats, angular_error_deg, to_angles
from gazeline.geometry.screen import Screen, point_px
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.following import MAX_LAG_S, require_same_clock, require_same_way
from gazeline.inference.profile import Correction, Pair, Profile, TargetError, corrected
from gazeline.inference.reading import Eye, ray_of
from gazeline.inference.rig import Rig
from gazeline.inference.runtime import OnnxModel
from gazeline.inference.targets import MIN_PLACES, Target, read_targets
from gazeline.media.sources import find_source
from gazeline.progress import say
from gazeline.refinement.calibration_rows import fitted_line, line_terms

Looks = Mapping[Pair, Sequence[Sequence[Eye]]]  # at each point of the screen, each frame's eyes

_MIN_FRAMES = 3
_MAX_GAIN_CHANGE = 1.0  # a model that meets another camera often sees half of a movement
_PASSES, _MISSED_MEDIANS, _NEVER_MISSED_DEG = 3, 3, 3.0


def calibrate(
    recording: Path | str,
    targets: Path | str,
    model: OnnxModel | Path | str,
    rig: Rig,
    *,
    person: str | None = None,
    allow_synthetic: bool = False,
    face_model: Path | str | None = None,
) -> Profile:
    """The person is the largest face, and is named after the recording unless `person` is given."""
    source, screen = find_source(recording), rig.screen()
    if source.kind != "video":
        raise GazelineError(f"{recording} is a {source.kind}. Give a video, which has times.")
    if screen is None or rig.screen_px is None:
        raise GazelineError("The targets need their screen's size in pixels: --screen WxH.")
    shown, person = read_targets(Path(targets), rig.screen_px), person or source.name
    estimator = GazeEstimator(
        model, rig, person=person, allow_synthetic=allow_synthetic, face_model=face_model
    )
    seen, time_s = list[tuple[float, Sequence[Eye]]](), 0.0
    with closing(source.frames()) as frames:
        for frame in frames:
            if (time_s := frame.time_s or 0.0) >= shown[-1].end_s + MAX_LAG_S:
                break
            if frame.image is not None and time_s >= shown[0].start_s - MAX_LAG_S:
                (face,) = estimator.estimate(frame.image, time_s)
                seen += [(time_s, face.eyes)] * face.valid
    looks = defaultdict[Pair, list[Sequence[Eye]]](list)
    for target in shown:
        looks[target.point_px] += [x for at_s, x in seen if target.settled_s <= at_s < target.end_s]
    usable = {point_px: frames for point_px, frames in looks.items() if len(frames) >= _MIN_FRAMES}
    _require_enough(usable, shown, time_s)
    gaze_deg = np.array([ray_of(eyes).gaze_deg for _, eyes in seen])
    require_same_clock(np.array([at_s for at_s, _ in seen]), gaze_deg, shown)
    return Profile(
        person=person,
        model=estimator.model.digest,
        rig=rig,
        corrections=fit(usable, screen),
        targets=left_out_errors(usable, screen),
    )


def fit(looks: Looks, screen: Screen) -> dict[str, Correction]:
    medians = _medians(looks, screen)
    require_same_way(*np.stack([pair for eye in medians.values() for pair in eye.values()], 1))
    return {side: _line(eye.values()) for side, eye in medians.items()}


def left_out_errors(looks: Looks, screen: Screen) -> list[TargetError]:
    """Each point is scored by a fit that saw none of its frames, however often it was shown."""
    medians, errors = _medians(looks, screen), []
    for point, frames in looks.items():
        others = {side: [eye[x] for x in eye if x != point] for side, eye in medians.items()}
        fitted = {side: _line(pairs) for side, pairs in others.items() if pairs}
        error_deg, error_px = zip(
            *(_errors(point, frames, corrections, screen) for corrections in ({}, fitted)),
            strict=True,
        )
        errors.append(
            TargetError(point_px=point, frames=len(frames), error_deg=error_deg, error_px=error_px)
        )
    return errors


def _medians(looks: Looks, screen: Screen) -> dict[str, dict[Pair, Floats]]:
    """For each eye and point, the (2, 2) estimated and true direction. A glance away is lost."""
    pairs = defaultdict[str, dict[Pair, list[Floats]]](lambda: defaultdict(list))
    for point, frames in looks.items():
        for eye in (eye for eyes in frames for eye in eyes):
            true_deg = eye.view.label_deg(screen.to_camera_mm(point) - eye.view.centre_mm)
            pairs[eye.side][point].append(np.stack([eye.gaze_deg, true_deg]))
    return {
        side: {point: np.median(each, 0) for point, each in eye.items()}
        for side, eye in pairs.items()
    }


def _line(pairs: Iterable[Floats]) -> Correction:
    guess_deg, true_deg = np.stack(list(pairs), 1)
    kept = np.ones(len(guess_deg), bool)
    for _ in range(_PASSES):  # each leaves out the targets that the last shows to be missed
        sums = line_terms(kept, guess_deg, true_deg - guess_deg).sum(0)
        (slope,), (offset_deg,) = fitted_line(sums[None], _MAX_GAIN_CHANGE)
        miss_deg = np.linalg.norm((1 + slope) * guess_deg + offset_deg - true_deg, axis=1)
        kept = miss_deg <= max(_MISSED_MEDIANS * np.median(miss_deg), _NEVER_MISSED_DEG)
    return Correction(gain=(1 + slope).tolist(), offset_deg=offset_deg.tolist())


def _errors(
    point: Pair, frames: Sequence[Sequence[Eye]], corrections: dict[str, Correction], screen: Screen
) -> tuple[float, float | None]:
    rays = (ray_of([corrected(eye, corrections) for eye in eyes]) for eyes in frames)
    origin_mm, gaze_deg, _ = map(np.array, zip(*rays, strict=True))
    error_deg = angular_error_deg(gaze_deg, to_angles(screen.to_camera_mm(point) - origin_mm))
    error_px = np.linalg.norm(point_px(screen.projection(origin_mm), gaze_deg) - point, axis=1)
    met_px = error_px[np.isfinite(error_px)]
    return float(error_deg.mean()), float(met_px.mean()) if len(met_px) else None


def _require_enough(looks: Looks, shown: Sequence[Target], reached_s: float) -> None:
    missed = list(dict.fromkeys(x.point_px for x in shown if x.point_px not in looks))
    late = ""
    if shown[-1].start_s > reached_s:
        late = (
            f" The recording ends at {reached_s:.1f} s, and the last target starts at "
            f"{shown[-1].start_s:g} s. Times are seconds from the recording's start."
        )
    if len(looks) < MIN_PLACES:
        raise GazelineError(
            f"Open eyes were seen at {len(looks)} of the targets' places, and {MIN_PLACES} are "
            f"needed.{late or ' `gazeline predict --overlay` shows what was found.'}"
        )
    if missed:
        places = ", ".join("({:g}, {:g})".format(*point) for point in missed[:10])
        say(f"No open eyes were seen at {len(missed)} of the targets' places: {places}.{late}")
