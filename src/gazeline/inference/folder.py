"""This module writes one gaze table for many recordings.

First each video is read, which is slow and is not done again after an interruption. Then each
person is calibrated and their rows are made, which is quick and always done anew. So a change of
the targets, the screen or the profile can never meet a stale result.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.inference.calibration import read_targets_for
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.frame_table import RAW_COLUMNS, SCREEN_COLUMNS
from gazeline.inference.readings import Reading, discard_readings, read_recording, settings_digest
from gazeline.inference.rig import Rig
from gazeline.inference.sessions import TRUTH_COLUMNS, Outcome, Session, rows_path, tabulate
from gazeline.inference.workers import in_processes
from gazeline.media.recordings import Recording
from gazeline.media.targets import Target
from gazeline.progress import say, track
from gazeline.storage.tables.columns import DISTANCE
from gazeline.storage.tables.formats import write_table

# A recording's targets, and the rig that it was made with.
type SetUp = tuple[Sequence[Target], Rig]


def predict_recordings(
    recordings: Sequence[Recording], estimator: GazeEstimator, output: Path, workers: int
) -> tuple[list[Outcome], list[str]]:
    """Write the table. Return what became of each video that gave rows, and each file's problem."""
    if estimator.person:
        person = estimator.person
        recordings = [replace(each, person=person, session=each.name) for each in recordings]
    set_ups, problems = _read_set_ups(recordings, estimator.rig)

    folder = output.with_name(f"{output.stem}.unfinished")
    folder.mkdir(parents=True, exist_ok=True)
    with _saying_how_to_continue(folder):
        readings = _read_videos(recordings, estimator, folder, workers)
        problems += [reading.problem for reading in readings if reading.problem]
        sessions = []
        for reading in readings:
            if reading.path is not None:
                targets, rig = set_ups[reading.recording]
                screen = rig.screen() if rig.screen_px else None
                sessions.append(Session(reading, targets, screen, estimator.caveat_with(rig)))
        outcomes = _tabulate_people(sessions, estimator, workers)
        if sessions:
            write_table(_joined_rows(sessions, outcomes, smooth=estimator.smooth), output)
    discard_readings(folder)
    if not sessions:
        raise GazelineError(f"No video can be read. {problems[-1]}")
    return outcomes, problems


def _read_set_ups(
    recordings: Sequence[Recording], rig: Rig
) -> tuple[dict[Recording, SetUp], list[str]]:
    """Read all targets before any video. Return each recording's set-up, and the tables' faults."""
    set_ups: dict[Recording, SetUp] = {}
    rigs_of: dict[str, list[Rig]] = defaultdict(list)
    problems = []
    for recording in recordings:
        if recording.targets:
            try:
                targets, own_rig = read_targets_for(recording.targets, rig)
            except (GazelineError, OSError) as error:
                problems.append(str(error))
            else:
                set_ups[recording] = targets, own_rig
                rigs_of[recording.person].append(own_rig)
    if not set_ups and len(problems) > 1:  # then the options are at fault, and not one file
        raise GazelineError(f"No table of targets can be used. {problems[0]}")
    for problem in problems:
        say(problem)
    if not set_ups and not problems:
        rig.screen()  # No table will complete this rig, so it must be whole.

    for recording in recordings:
        if recording not in set_ups:
            # A person's sessions share a screen, unless their targets say that there were several.
            known = rigs_of[recording.person]
            is_one_screen = known and all(other == known[0] for other in known)
            set_ups[recording] = [], known[0] if is_one_screen else rig
    return set_ups, problems


def _read_videos(
    recordings: Sequence[Recording], estimator: GazeEstimator, folder: Path, workers: int
) -> list[Reading]:
    plain = estimator.plain("the person")
    read = partial(read_recording, estimator=plain, settings=settings_digest(plain), folder=folder)
    readings = {}
    for reading in track(in_processes(read, recordings, workers), "recordings", len(recordings)):
        readings[reading.recording] = reading
        news = reading.problem if reading.problem else reading.recording.name
        if reading.is_reused:
            news += " was read by an earlier run"
        say(f"[{len(readings)}/{len(recordings)}] {news}")
    return [readings[recording] for recording in recordings]


def _tabulate_people(
    sessions: Sequence[Session], estimator: GazeEstimator, workers: int
) -> list[Outcome]:
    """Write each session's rows, and return the outcomes in the order of the sessions."""
    by_person = defaultdict(list)
    for session in sessions:
        by_person[session.reading.recording.person].append(session)
    people = list(by_person.values())
    work = partial(tabulate, profile=estimator.profile, smooth=estimator.smooth)
    outcomes = {}
    for of_person in track(in_processes(work, people, workers), "calibrating", len(people)):
        outcomes.update({outcome.recording: outcome for outcome in of_person})
    return [outcomes[session.reading.recording] for session in sessions]


def _joined_rows(
    sessions: Sequence[Session], outcomes: Sequence[Outcome], *, smooth: bool
) -> pl.LazyFrame:
    """Return every session's rows, still on disk, without the columns that none of them fills."""
    rows = pl.scan_parquet([rows_path(session.reading) for session in sessions], glob=False)
    if not any(session.screen for session in sessions):
        rows = rows.drop(*SCREEN_COLUMNS, DISTANCE)
    if not any(session.targets for session in sessions):
        rows = rows.drop(TRUTH_COLUMNS)
    if not smooth and not any(outcome.calibrated for outcome in outcomes):
        rows = rows.drop(RAW_COLUMNS, strict=False)
    return rows


@contextmanager
def _saying_how_to_continue(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        say(f"The finished videos are kept in {folder}. Run the command again to continue.")
        raise
