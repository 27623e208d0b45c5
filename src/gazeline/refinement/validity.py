"""The Validity Module (VM, the paper's Section 3.1.2) decides which samples are trusted.

An eye passes if it looks inside the field of view, or within `sigmas` standard deviations of the
rest of its history. A frame is trusted only if both its eyes pass. With `sigmas` of None the
module is left out, and only rows that are lost or marked invalid are not trusted.
"""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import FieldOfView
from gazeline.refinement.gaze_log import Codes, Flags, Samples
from gazeline.refinement.outcome import Reason, first_reason, unusable
from gazeline.refinement.state import Array, Moments, RunningSums, Saved, moment_terms


class LastRow(Saved):
    """Online, the last row waits here until the next one shows whether its other eye passes."""

    point: Array = np.zeros((1, 2))
    eye: int = 0
    frame: int = -1
    passes: bool = True
    counts: bool = False  # it will join its history, unless its other eye fails


def validate_offline(samples: Samples, field: FieldOfView, sigmas: float | None) -> Codes:
    """Return the `Reason` why each of a person's rows is not trusted."""
    reasons = _check_rows(samples, field, sigmas, RunningSums(online=False))
    if sigmas is not None:
        passes = reasons == Reason.NONE
        in_failed_frame = np.isin(samples.frame, samples.frame[~passes])
        reasons[passes & in_failed_frame] = Reason.OTHER_EYE
    return reasons


def validate_online(
    samples: Samples, field: FieldOfView, sigmas: float | None, sums: RunningSums, last: LastRow
) -> tuple[Codes, Floats, Codes, Flags]:
    """Judge N more rows by the rows before them, and update `sums` and `last`.

    The two eyes of a frame must be adjacent rows. The first is judged before the second is seen,
    but joins its history only if the second passes too.

    Returns:
        The `Reason` why each of the N rows is not trusted. Then, for the row that was waiting
        and the N rows: their (N + 1, 2) points, their eyes, and whether each joins its history now.
    """
    reasons = _check_rows(samples, field, sigmas, sums)
    points = np.vstack([last.point, field.unwrap(samples.points)])
    eyes = np.append(last.eye, samples.eye)
    frames = np.append(last.frame, samples.frame)
    passes = np.append(last.passes, reasons == Reason.NONE)

    is_second_eye = np.zeros(len(samples), bool)
    if sigmas is not None:
        is_second_eye = (frames[1:] == frames[:-1]) & (eyes[1:] != eyes[:-1])
    reasons[is_second_eye & ~passes[:-1] & passes[1:]] = Reason.OTHER_EYE
    counted = np.append(last.counts, (reasons == Reason.NONE) & samples.fits)

    last.point, last.eye, last.frame = points[-1:].copy(), int(eyes[-1]), int(frames[-1])
    last.passes, last.counts = bool(passes[-1]), bool(counted[-1])

    second_eye_fails = is_second_eye & ~passes[1:]
    counted[:-1] &= ~second_eye_fails
    counted[-1] = False  # it is the one that waits now
    return reasons, points, eyes, counted


def _check_rows(
    samples: Samples, field: FieldOfView, sigmas: float | None, sums: RunningSums
) -> Codes:
    """Judge each row by itself. A row that is the mean of two eyes needs both to pass."""
    if sigmas is None:
        return first_reason(*unusable(samples))
    sides = [samples.points]
    if samples.sides.shape[1] > 0:
        sides = list(samples.sides.swapaxes(0, 1))
    passes = []
    for side, side_points in enumerate(sides):
        points = field.unwrap(side_points)
        offsets = points - field.mean
        own = moment_terms(offsets, samples.usable & np.isfinite(points).all(1))
        history = Moments(sums.add(f"all {side}", samples.eye, own) - own)
        is_near = (offsets - history.mean) ** 2 < sigmas**2 * history.variance
        passes.append(field.contains(points) | is_near.all(1))
    all_fail, any_fails = ~np.any(passes, 0), ~np.all(passes, 0)
    return first_reason(
        *unusable(samples), (all_fail, Reason.OUTLIER), (any_fails, Reason.OTHER_EYE)
    )
