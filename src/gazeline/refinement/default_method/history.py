"""Sum up a history in fixations, since the many rows of one fixation are one observation."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gazeline.geometry.angles import Floats
from gazeline.refinement.gaze_log import EYE_SIGNS, Codes, Flags, Samples, group_rows
from gazeline.refinement.state import Moments, RunningSums, moment_terms

_FIXATION_RADIUS = 0.15  # in within-person SDs
_RECENT_FIXATIONS = 20  # a fixation counts for no more rows than the longest of these before it

# The columns of `history_terms`. The first five are `moment_terms` of the points.
_SQUARED_LENGTHS, _MOVES, _STARTS, _SIGNS = 5, 6, 7, 8
_JITTER, _HALF_DIFFERENCE = slice(9, 14), slice(14, 19)
TERMS = 19


@dataclass(frozen=True)
class History(Moments):
    """Read (N, `TERMS`) sums of `history_terms` as the statistics of N histories."""

    @property
    def fixations(self) -> Floats:
        """Return the (N, 1) numbers of equally long fixations that the rows are worth (Eq. 2)."""
        return self.count**2 / np.maximum(self.sums[:, _SQUARED_LENGTHS, None], 1)

    @property
    def independent_fixations(self) -> Floats:
        """Return fewer than `fixations` if each lies near the one before it (Eq. 2)."""
        return np.maximum(np.minimum(self.fixations, 1 + self.sums[:, _MOVES, None]), 1)

    @property
    def precision(self) -> Floats:
        """Return the (N, 2) SDs within a fixation, or infinity if most rows start a new one."""
        jitter = Moments(self.sums[:, _JITTER])
        sd = np.sqrt((jitter.variance + jitter.mean**2) / 2)  # each is a difference of two rows
        return np.where(jitter.count > self.sums[:, _STARTS, None], sd, np.inf)

    @property
    def half_difference(self) -> Moments:
        """Describe half of the left eye's point less the right's, in the frames that have both."""
        return Moments(self.sums[:, _HALF_DIFFERENCE])

    @property
    def eye_balance(self) -> Floats:
        """Return the (N, 1) shares of left eyes less those of right eyes."""
        return self.sums[:, _SIGNS, None] / np.maximum(self.count, 1)


def history_terms(
    samples: Samples, points: Floats, trusted: Flags, within_sd: Floats, sums: RunningSums
) -> Floats:
    """Return the (N, `TERMS`) terms that a `History` sums. A row that does not count has zeros."""
    terms = np.zeros((len(points), TERMS), order="F")
    trusted_rows = np.flatnonzero(trusted)
    if len(trusted_rows) == 0:
        return terms
    for of_eye in group_rows(samples.eye[trusted_rows]):
        rows = trusted_rows[of_eye]
        eye, own = samples.eye[rows[0]], points[rows]
        position, counts, step = _follow_fixations(own / within_sd, f"fixation {eye}", sums)
        starts = position == 0
        terms[rows, :5] = moment_terms(own, counts)
        terms[rows, _SQUARED_LENGTHS] = counts * (2 * position + 1)  # which add up to a square
        terms[rows, _MOVES] = starts * (step[:, 0] ** 2 + step[:, 1] ** 2) / 4
        terms[rows, _STARTS] = starts
        terms[rows, _SIGNS] = counts * EYE_SIGNS[eye]
        # A row that only repeats a value shows nothing of the tracker's precision.
        jitters = counts & ~starts & ((step[:, 0] != 0) | (step[:, 1] != 0))
        terms[rows[jitters], _JITTER] = moment_terms(step[jitters] * within_sd, counts[jitters])

    if not sums.online:
        trusted_rows = trusted_rows[np.argsort(samples.frame[trusted_rows], kind="stable")]
    is_second, halves = _pair_eyes(
        samples.frame[trusted_rows], samples.eye[trusted_rows], points[trusted_rows], sums
    )
    terms[trusted_rows[is_second], _HALF_DIFFERENCE] = moment_terms(halves, is_second[is_second])
    return terms


def _follow_fixations(points: Floats, name: str, sums: RunningSums) -> tuple[Codes, Flags, Floats]:
    """Split one eye's points into fixations. Each lasts while gaze stays near its first point.

    Returns:
        Each row's position in its fixation, from 0; whether it counts; and its step from the
        fixation's first point or, if it is that point, from the fixation's before.
    """
    # The state is the last fixation's first point, and the lengths of the last fixations.
    state = sums.sums.get(name, np.array([np.nan, np.nan] + [np.inf] * _RECENT_FIXATIONS + [0]))
    first_x, first_y = state[:2].tolist()
    start_rows = []
    for row, (x, y) in enumerate(zip(points[:, 0].tolist(), points[:, 1].tolist(), strict=True)):
        if not (abs(x - first_x) <= _FIXATION_RADIUS and abs(y - first_y) <= _FIXATION_RADIUS):
            first_x, first_y = x, y
            start_rows.append(row)

    # Fixation 0 is the one that was under way, and began before these rows.
    bounds = np.array([-int(state[-1]), *start_rows, len(points)])
    lengths = np.diff(bounds)
    fixation = np.repeat(np.arange(len(lengths)), lengths)[int(state[-1]) :]
    position = np.arange(len(points)) - bounds[fixation]
    first_points = np.vstack([state[:2], points[bounds[1:-1]]])
    step = np.nan_to_num(points - first_points[fixation - (position == 0)])

    # Offline, the first fixations are compared with the last ones.
    earlier = state[2:-1] if sums.online else np.resize(lengths[::-1], _RECENT_FIXATIONS)
    all_lengths = np.append(earlier, lengths)
    longest_before = sliding_window_view(all_lengths, _RECENT_FIXATIONS).max(1)
    if sums.online:
        sums.sums[name] = np.append(first_points[-1], all_lengths[-_RECENT_FIXATIONS - 1 :])
    return position, position < longest_before[fixation], step


def _pair_eyes(
    frames: Codes, eyes: Codes, points: Floats, sums: RunningSums
) -> tuple[Flags, Floats]:
    """Flag the rows that follow their frame's other eye, and give half of left less right."""
    last = sums.sums.get("last eye", np.full(4, np.nan))
    rows = np.vstack([last, np.column_stack([frames, EYE_SIGNS[eyes], points])])
    if sums.online:
        sums.sums["last eye"] = rows[-1].copy()
    is_second = (rows[1:, 0] == rows[:-1, 0]) & (rows[1:, 1] * rows[:-1, 1] == -1)
    first, second = rows[:-1][is_second], rows[1:][is_second]
    return is_second, second[:, 1:2] * (second[:, 2:] - first[:, 2:]) / 2
