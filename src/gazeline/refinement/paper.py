"""The Validity Module and Self-Calibration as published, and then the transform."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.arrays import Array, Saved
from gazeline.refinement.field import Field
from gazeline.refinement.gaze_log import Codes, Flags, Samples
from gazeline.refinement.live_transform import LiveTransform
from gazeline.refinement.outcome import Outcome, Reason, first_reason, unusable
from gazeline.refinement.person_transform import transformed
from gazeline.refinement.tally import Moments, RunningSums, grouped, powers
from gazeline.refinement.transform_network import PersonTransform


class Past(Saved):
    """What the online method keeps beside its sums."""

    transforms: dict[int, LiveTransform] = {}  # noqa: RUF012, since pydantic copies it
    # The last row joins its history only when the next shows whether its other eye passed.
    point: Array = np.zeros((1, 2))
    eye: int = 0
    frame: int = -1
    passes: bool = True
    counts: bool = False


def validity(samples: Samples, field: Field, tally: RunningSums, sigmas: float | None) -> Codes:
    """An eye passes inside the field, or within `sigmas` deviations of the rest of its history."""
    if sigmas is None:
        return first_reason(*unusable(samples))
    passes = []
    sides = list(samples.sides.swapaxes(0, 1)) or [samples.points]
    for side, points in enumerate(map(field.unwrap, sides)):
        own = powers(points - field.mean, samples.usable & np.isfinite(points).all(1))
        others = Moments(tally.add(f"all {side}", samples.eye, own) - own)
        near = (points - field.mean - others.mean) ** 2 < sigmas**2 * others.variance
        passes.append(field.holds(points) | near.all(1))
    none, some = ~np.any(passes, 0), ~np.all(passes, 0)
    return first_reason(*unusable(samples), (none, Reason.OUTLIER), (some, Reason.OTHER_EYE))


def correct_offline(
    samples: Samples, field: Field, sigmas: float | None, transform: PersonTransform | None
) -> Outcome:
    tally = RunningSums(online=False)
    reasons = validity(samples, field, tally, sigmas)
    if sigmas:
        with_failure = np.isin(samples.frame, samples.frame[reasons > 0])
        reasons[with_failure & (reasons == 0)] = Reason.OTHER_EYE
    counted, points = (reasons == 0) & samples.fits, field.unwrap(samples.points)
    moves, hold = _self_calibration(points, samples.eye, counted, field, tally)
    if transform is not None:
        moves = transformed(points + moves, samples, counted, field, transform) - points
    return Outcome(moves, reasons, hold)


def correct_online(
    samples: Samples,
    field: Field,
    sigmas: float | None,
    transform: PersonTransform | None,
    tally: RunningSums,
    past: Past,
) -> Outcome:
    """Two eyes of a frame must be neighbouring rows. The first is judged before the second."""
    reasons = validity(samples, field, tally, sigmas)
    points = np.vstack([past.point, field.unwrap(samples.points)])
    eye, frame = np.append(past.eye, samples.eye), np.append(past.frame, samples.frame)
    passes = np.append(past.passes, reasons == 0)
    paired = (frame[1:] == frame[:-1]) & (eye[1:] != eye[:-1]) & bool(sigmas)
    reasons[paired & ~passes[:-1] & passes[1:]] = Reason.OTHER_EYE
    counted = np.append(past.counts, (reasons == 0) & samples.fits)
    past.point, past.eye, past.frame = points[-1:].copy(), int(eye[-1]), int(frame[-1])
    past.passes, past.counts = bool(passes[-1]), bool(counted[-1])
    counted &= np.append(~paired | passes[1:], False)

    moves, hold = _self_calibration(points, eye, counted, field, tally)
    if transform is not None:
        on_screen = field.to_screen(points + moves)
        for rows in grouped(eye):
            key = int(eye[rows[0]])
            live = past.transforms.get(key) or past.transforms.setdefault(key, LiveTransform())
            on_screen[rows] = live.push(on_screen[rows], counted[rows], transform)
        moves = np.where(hold[:, None], 0, field.from_screen(on_screen) - points)
    return Outcome(moves[1:], reasons, hold[1:])


def _self_calibration(
    points: Floats, eye: Codes, counted: Flags, field: Field, tally: RunningSums
) -> tuple[Floats, Codes]:
    """Eq. 2. A row with no history stays where it is."""
    own = powers(points - field.mean, counted)
    others = Moments(tally.add("valid", eye, own) - own)
    alone = others.count == 0
    return np.where(alone, 0, -others.mean), first_reason((alone[:, 0], Reason.SHORT))
