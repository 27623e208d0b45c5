"""This module calibrates one person's sessions, and turns their readings into rows of the table."""

import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import to_angles
from gazeline.geometry.screen import Screen
from gazeline.inference.calibration import fit_recording
from gazeline.inference.correcting import with_gaze
from gazeline.inference.frame_table import FrameTable
from gazeline.inference.profile import Correction, Pair, Profile
from gazeline.inference.readings import Reading
from gazeline.inference.smoothing import OneEuroFilter
from gazeline.inference.target_fit import TargetFit, fit_corrections
from gazeline.media.recordings import Recording
from gazeline.media.targets import Target, settled_target
from gazeline.media.video import Frame
from gazeline.storage.tables.columns import DISTANCE, PIXELS, named
from gazeline.storage.tables.formats import write_table

TRUTH_COLUMNS = [*named("true_", PIXELS), *named("true_")]


@dataclass(frozen=True)
class Session:
    """A session is a reading, with the targets and the screen that the person had before them."""

    reading: Reading
    targets: Sequence[Target]  # empty if there were none
    screen: Screen | None
    caveat: str | None


@dataclass
class Outcome:
    """An outcome says what became of one recording of a folder.

    Attributes:
        recording: The recording, with its `person`, `session`, `video` and `targets`.
        notes: The number of rows with each note. Valid rows have the note None.
        calibrated: Whether a calibration has corrected its rows.
        error_deg: The mean error at its targets, without calibration and with a fit that left each
            one out. It is None if no fit was made to them.
        warning: Why its targets gave no calibration, or a poor one.
        caveat: What had to be guessed.
    """

    recording: Recording
    notes: Counter[str | None] = field(default_factory=Counter)
    calibrated: bool = False
    error_deg: Pair | None = None
    warning: str | None = None
    caveat: str | None = None


def rows_path(reading: Reading) -> Path:
    """Return the file in which `tabulate` leaves the rows of a reading that has frames."""
    assert reading.path is not None
    return reading.path.with_suffix(".parquet")


def tabulate(
    sessions: Sequence[Session], profile: Profile | None, *, smooth: bool
) -> list[Outcome]:
    """Write the rows of one person's sessions.

    A profile corrects them all. Without one, a session is fitted to its own targets or, if it has
    none that can be used, to those of the person's other sessions.
    """
    outcomes = [Outcome(session.reading.recording, caveat=session.caveat) for session in sessions]
    if profile:
        fits: list[TargetFit | None] = [None] * len(sessions)
        shared = profile.corrections
    else:
        fits = list(map(_fit, sessions, outcomes, strict=True))
        shared = fit_corrections([fit.directions for fit in fits if fit and fit.helps])

    for session, fit, outcome in zip(sessions, fits, outcomes, strict=True):
        corrections = fit.corrections() if fit else shared
        left_out: dict[Pair | None, dict[str, Correction]] = {}
        if fit:
            left_out = {error.point_px: fit.corrections(error.point_px) for error in fit.errors}
        outcome.calibrated = bool(corrections)
        _write_rows(session, corrections, left_out, outcome, smooth=smooth)
    return outcomes


def _fit(session: Session, outcome: Outcome) -> TargetFit | None:
    """Fit a session to its own targets, and note in `outcome` how that went."""
    if not session.targets:
        return None
    assert session.screen is not None
    try:
        with closing(session.reading.faces()) as faces:
            fit = fit_recording(faces, session.targets, session.screen, outcome.recording.name)
    except GazelineError as error:
        outcome.warning = f"No fit was made. {error}"
        return None
    outcome.error_deg, outcome.warning = fit.error_deg, fit.warning
    return fit


def _write_rows(
    session: Session,
    corrections: Mapping[str, Correction],
    left_out: Mapping[Pair | None, Mapping[str, Correction]],
    outcome: Outcome,
    *,
    smooth: bool,
) -> None:
    """Correct each frame, with the fit in `left_out` while the target at that point is showing."""
    recording, path = outcome.recording, rows_path(session.reading)
    track, gaze_filter = None, OneEuroFilter()
    with closing(FrameTable(path.parent)) as table:
        for number, (time_s, seen) in enumerate(session.reading.faces()):
            if seen.track != track:
                track, gaze_filter = seen.track, OneEuroFilter()
            face = seen
            if seen.eyes:
                chosen = left_out.get(_shown_point_px(session.targets, time_s), corrections)
                smooth_ray = partial(gaze_filter.smooth, time_s=time_s) if smooth else None
                face = with_gaze(seen, chosen, smooth_ray, session.screen)
            table.add(recording.person, number, Frame(None, time_s), face)
            table.flush_if_full()
            outcome.notes[face.note] += 1
        rows = table.rows(session.screen, _caveat(outcome)).collect()
    rows = rows.insert_column(1, pl.lit(recording.session, pl.String).alias("session"))
    write_table(_with_truth(rows, session), path)


def _shown_point_px(targets: Sequence[Target], time_s: float) -> Pair | None:
    index = bisect.bisect_right(targets, time_s, key=lambda target: target.end_s)
    if index == len(targets) or time_s < targets[index].start_s:
        return None
    return targets[index].point_px


def _caveat(outcome: Outcome) -> str | None:
    """Add a recording's warning to its caveat, so that it reaches whoever judges the table."""
    if outcome.warning is None:
        return outcome.caveat
    warning = f"{outcome.recording.name}: {outcome.warning}"
    return warning if outcome.caveat is None else f"{warning} {outcome.caveat}"


def _with_truth(rows: pl.DataFrame, session: Session) -> pl.DataFrame:
    """Add the settled target's point and direction, and the eyes' distance from the screen."""
    true_px, true_deg = np.full((2, len(rows), 2), np.nan)
    distance_mm = np.full(len(rows), np.nan)
    if session.targets:
        settled = settled_target(session.targets, rows["time_s"])
        points_px = np.array([target.point_px for target in session.targets])
        true_px[settled >= 0] = points_px[settled[settled >= 0]]
    screen = session.screen
    if screen:
        origins_mm = rows.select("origin_x_mm", "origin_y_mm", "origin_z_mm").to_numpy()
        true_deg = to_angles(screen.to_camera_mm(true_px) - origins_mm)
        distance_mm = (screen.corner_mm - origins_mm) @ screen.rotation[:, 2]
    values = np.column_stack([true_px, true_deg, distance_mm])
    added = pl.DataFrame(values, [*TRUTH_COLUMNS, DISTANCE], orient="row").fill_nan(None)
    return rows.hstack(added).select(pl.exclude("caveat"), "caveat")
