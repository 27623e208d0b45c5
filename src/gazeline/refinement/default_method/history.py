"""Sum up a history in fixations, since the many rows of one fixation are one observation."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gazeline.geometry.angles import Floats
from gazeline.refinement.gaze_log import EYE_SIGNS, Codes, Flags, Samples, group_rows, take_rows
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
        eye, own = samples.eye[rows[0]], take_rows(points, rows)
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
    return terms


def add_eye_pairs(
    terms: Floats, samples: Samples, points: Floats, trusted: Flags, sums: RunningSums
) -> None:
    """Fill in the terms of `History.half_difference`, which `history_terms` leaves at 0."""
    trusted_rows = np.flatnonzero(trusted)
    if not samples.eye[trusted_rows].any():
        return
    if not sums.online:
        trusted_rows = trusted_rows[np.argsort(samples.frame[trusted_rows], kind="stable")]
    frames, eyes = samples.frame[trusted_rows], samples.eye[trusted_rows]
    is_second, halves = _pair_eyes(frames, eyes, take_rows(points, trusted_rows), sums)
    terms[trusted_rows[is_second], _HALF_DIFFERENCE] = moment_terms(halves, is_second[is_second])


def _follow_fixations(points: Floats, name: str, sums: RunningSums) -> tuple[Codes, Flags, Floats]:
    """Split one eye's points into fixations. Each lasts while gaze stays near its first point.

    Returns:
        Each row's position in its fixation, from 0; whether it counts; and its step from the
        fixation's first point or, if it is that point, from the fixation's before.
    """
    # The state is the last fixation's first point, and the lengths of the last fixations.
    state = sums.sums.get(name, np.array([np.nan, np.nan] + [np.inf] * _RECENT_FIXATIONS + [0]))

    # Fixation 0 is the one that was under way, and began before these rows.
    bounds = np.concatenate([[-int(state[-1])], _start_rows(points, state[:2]), [len(points)]])
    lengths = np.diff(bounds)
    fixation = np.repeat(np.arange(len(lengths)), lengths)[int(state[-1]) :]
    position = np.arange(len(points)) - bounds[fixation]
    first_points = np.vstack([state[:2], take_rows(points, bounds[1:-1])])
    step = points - take_rows(first_points, fixation - (position == 0))
    step[0] = np.nan_to_num(step[0])  # the very first fixation has none before it

    # Offline, the first fixations are compared with the last ones.
    earlier = state[2:-1] if sums.online else np.resize(lengths[::-1], _RECENT_FIXATIONS)
    all_lengths = np.append(earlier, lengths)
    recent_lengths = sliding_window_view(all_lengths[:-1], _RECENT_FIXATIONS)
    longest_before = np.ones(len(lengths))
    is_long = lengths > 1  # a first row always counts
    longest_before[is_long] = recent_lengths[is_long].max(1)
    if sums.online:
        sums.sums[name] = np.append(first_points[-1], all_lengths[-_RECENT_FIXATIONS - 1 :])
    return position, position < longest_before[fixation], step


def _start_rows(points: Floats, first_point: Floats) -> Codes:
    """Return the rows that start a fixation, given the first point of the one under way."""
    # A step that is wider than a fixation surely starts one. That spares the loop most rows of a
    # noisy log: it needs only the other rows, and the starts just before them.
    steps = np.abs(np.diff(points, axis=0))
    starts = np.append(False, np.maximum(steps[:, 0], steps[:, 1]) > 2 * _FIXATION_RADIUS)
    rows = np.flatnonzero(~starts | np.append(~starts[1:], True))
    found = []
    first_x, first_y = first_point.tolist()
    radius = _FIXATION_RADIUS
    columns = (values[rows].tolist() for values in (starts, points[:, 0], points[:, 1]))
    for row, is_sure, x, y in zip(rows.tolist(), *columns, strict=True):
        if is_sure or not (abs(x - first_x) <= radius and abs(y - first_y) <= radius):
            first_x, first_y = x, y
            found.append(row)
    starts[found] = True
    return np.flatnonzero(starts)


def _pair_eyes(
    frames: Codes, eyes: Codes, points: Floats, sums: RunningSums
) -> tuple[Flags, Floats]:
    """Flag the rows that follow their frame's other eye, and give half of left less right."""
    last = sums.sums.get("last eye", np.full(4, np.nan))
    columns = np.column_stack([last, np.vstack([frames, EYE_SIGNS[eyes], *points.T])])
    if sums.online:
        sums.sums["last eye"] = columns[:, -1].copy()
    all_frames, signs, all_points = columns[0], columns[1], columns[2:]
    is_second = (all_frames[1:] == all_frames[:-1]) & (signs[1:] * signs[:-1] == -1)
    return is_second, (signs[1:] * np.diff(all_points) / 2).compress(is_second, axis=1).T
