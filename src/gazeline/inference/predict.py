"""`predict` writes the gaze table of a video, pictures, a camera or a folder of recordings.

A camera's frames cannot be had again. So whatever goes wrong, the rows so far are saved, and no
complete file from an earlier run is replaced by a shorter one.
"""

import itertools
import signal
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.face_gaze import FaceGaze
from gazeline.inference.folder import predict_recordings
from gazeline.inference.frame_table import RAW_COLUMNS, SCREEN_COLUMNS, FrameTable
from gazeline.inference.overlay import OverlayWriter, check_overlay
from gazeline.inference.sessions import Outcome
from gazeline.machine import core_count
from gazeline.media.recordings import Recording, targets_path
from gazeline.media.sources import FrameSource, Given, find_input
from gazeline.media.video import Frame
from gazeline.progress import say
from gazeline.storage.outputs import check_output
from gazeline.storage.tables.formats import suffix_of, write_table


@dataclass
class Summary:
    """A summary says what `predict` wrote, and what went wrong.

    Attributes:
        table: The file that holds the gaze table. It is the requested one unless `predict` had to
            write beside it.
        frames: The number of frames in the table.
        notes: For each person or recording, the number of rows with each note. Valid rows have
            the note None.
        problem: Why an input ended early, the overlay failed or the table has another format.
        interrupted: Whether a signal, such as Ctrl-C, stopped the work.
        stopped_early: Whether it did so before the input's end, which a camera does not have.
        recordings: For a folder of recordings, what became of each one that gave rows.
    """

    table: Path
    frames: int = 0
    notes: dict[str, Counter[str | None]] = field(default_factory=lambda: defaultdict(Counter))
    problem: str | None = None
    interrupted: bool = False
    stopped_early: bool = False
    recordings: list[Outcome] = field(default_factory=list)

    def add_problem(self, problem: str) -> None:
        """Append a sentence to `problem`."""
        sentence = f"{problem.rstrip('.')}."
        self.problem = f"{self.problem} {sentence}" if self.problem else sentence


def predict(
    source: Given | Sequence[Given],
    estimator: GazeEstimator | None = None,
    output: Path | str = "gaze.csv",
    *,
    overlay: Path | str | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Summary:
    """Write a gaze table with a row for each frame and face.

    After damage to a single input or Ctrl-C, the files hold the frames so far. Such a short table
    or video never replaces an earlier file, but goes beside it, as `gaze.1.csv` for `gaze.csv`.

    In a folder of recordings, each video is a person's, as `ann.mp4` or `ann/monday.mp4`, and is
    calibrated if it has targets, as `ann.targets.csv`. A damaged file is named in `problem`, and
    the others are done. After Ctrl-C there is no table yet, and the same call continues the work.

    Args:
        source: A video, a picture, a folder of pictures, or a camera's number from 0, which is read
            until Ctrl-C. Or recordings: their folder, a wildcard or a list of paths.
        estimator: The `GazeEstimator` to use, which is reset first. By default it has the shipped
            model. If it has a person or a profile, all recordings are that person's sessions.
        output: The table to write: a `.csv`, `.parquet` or `.xlsx` file.
        overlay: Where to write the frames with their gaze drawn on them: a video for a video or a
            camera, a picture for a picture, and a folder for a folder of pictures.
        workers: How many recordings are read at once. By default it is the number of cores.
        force: Whether to replace existing outputs.

    Returns:
        A `Summary`. Its `table` is the file that was written, and its `problem` is None unless an
        input broke or an output failed on the way.

    Raises:
        GazelineError: The source gives no frame, an output exists or has the wrong suffix, or
            smoothing was asked for pictures, which have no times.

    Example:
        Write a video's table and overlay, and then one table for a whole study::

            import gazeline

            summary = gazeline.predict("talk.mp4", output="gaze.csv", overlay="gaze.mp4")
            print(summary.frames, summary.problem)

            estimator = gazeline.GazeEstimator(rig=gazeline.Rig.of(screen_mm=(530, 298)))
            summary = gazeline.predict("study", estimator, "study.parquet")
            for outcome in summary.recordings:
                print(outcome.recording.name, outcome.error_deg, outcome.warning)
    """
    if isinstance(estimator, Path | str):
        raise GazelineError(
            f"{estimator} is no estimator. Give a table as `output=`, and a model as "
            "`GazeEstimator(model)`."
        )
    if estimator is None:
        estimator = GazeEstimator()
    lens = estimator.rig.lens
    found = find_input(source, lens.size_px if lens else None)
    overlay = None if overlay is None else Path(overlay)
    output = Path(output)
    suffix_of(output)
    if isinstance(found, FrameSource):
        return _predict_frames(found, estimator, output, overlay, force=force)
    if overlay:
        raise GazelineError("--overlay draws on one video. Give just that one.")
    return _predict_folder(found, estimator, output, workers, force=force)


def _predict_folder(
    recordings: list[Recording],
    estimator: GazeEstimator,
    output: Path,
    workers: int | None,
    *,
    force: bool,
) -> Summary:
    targets = [recording.targets for recording in recordings if recording.targets]
    check_output(output, force=force, inputs=targets)
    if workers is None:
        workers = core_count()
    if workers < 1:
        raise GazelineError(f"There must be at least one worker, and not {workers}.")
    outcomes, problems = predict_recordings(recordings, estimator, output, workers)
    notes = {outcome.recording.name: outcome.notes for outcome in outcomes}
    frames = sum(outcome.notes.total() for outcome in outcomes)
    summary = Summary(output, frames, notes, recordings=outcomes)
    for problem in problems:
        summary.add_problem(problem)
    return summary


def _predict_frames(
    source: FrameSource,
    estimator: GazeEstimator,
    output: Path,
    overlay: Path | None,
    *,
    force: bool,
) -> Summary:
    # A table may lie among a folder's pictures, since it cannot be one of them.
    inputs = [source.path] if source.path and source.kind != "folder" else []
    check_output(output, force=force, inputs=inputs)
    if overlay:
        check_overlay(overlay, source, force=force)
    if estimator.smooth and not source.has_times:
        raise GazelineError(f"--smooth needs times, and a {source.kind} has none. Leave it out.")
    if source.kind == "video" and source.path and targets_path(source.path).exists():
        say(f"{targets_path(source.path)} is used only if you give the video's folder.")
    estimator.rig.screen()  # so that a faulty screen is refused before any work
    estimator.reset()
    output.parent.mkdir(parents=True, exist_ok=True)

    with ExitStack() as stack:
        frames = stack.enter_context(closing(source.frames()))
        first = next(frames)  # so that a wrong input fails before any file is made
        table = stack.enter_context(closing(FrameTable(output.parent)))
        writer = stack.enter_context(closing(OverlayWriter(overlay, source))) if overlay else None
        stop_requested = stack.enter_context(_deferred_signals())
        run = _Run(source, estimator, table, writer, Summary(output))
        run.process(itertools.chain([first], frames), stop_requested)
        run.save()
    return run.summary


@dataclass
class _Run:
    """A run is one call of `predict`, with its open outputs."""

    source: FrameSource
    estimator: GazeEstimator
    table: FrameTable
    overlay: OverlayWriter | None
    summary: Summary

    def process(self, frames: Iterator[Frame], stop_requested: threading.Event) -> None:
        """Add frames until they end, fail or are interrupted."""
        frames = self._until(stop_requested, frames)
        try:
            for frame, faces in self.estimator.estimate_frames(frames, self.source.kind):
                self._add_frame(frame, faces)
                self._write_rows(self.table.flush_if_full)
        except (GazelineError, OSError) as error:
            if self.summary.frames == 0:
                raise
            self.summary.add_problem(str(error))

    def save(self) -> None:
        """Save the table, and then the overlay."""
        is_short = self.summary.stopped_early or self.summary.problem is not None
        self._save_table(is_short=is_short)
        if self.overlay:
            self._save_overlay(self.overlay, is_short=is_short)

    def _until(self, stop_requested: threading.Event, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            yield frame
            if stop_requested.is_set():
                self.summary.interrupted = True
                self.summary.stopped_early = self.source.kind != "camera"
                return

    def _add_frame(self, frame: Frame, faces: list[FaceGaze]) -> None:
        if self.overlay and frame.image is not None:
            self.overlay.add(frame, partial(self.estimator.draw, frame.image, faces))
        for face in faces:
            if self.estimator.person:
                person = group = face.person
            else:
                # Faces in two files are taken as two people, but pictures are summed up together.
                file_name = frame.name if frame.name else self.source.name
                person = f"{file_name} {face.person}"
                group = person if self.source.has_times else "all"
            self.table.add(person, self.summary.frames, frame, face)
            self.summary.notes[group][face.note] += 1
        self.summary.frames += 1

    def _save_table(self, *, is_short: bool) -> None:
        summary, requested = self.summary, self.summary.table
        if is_short and requested.exists():
            summary.table = _unused_name(requested)
        try:
            self._write_rows(self._write_table)
        except (GazelineError, OSError) as error:
            # Parquet has no limit on its rows, as xlsx has, and needs the least of a full disk.
            summary.add_problem(f"{summary.table} could not be written: {error}")
            summary.table = _unused_name(requested.with_suffix(".parquet"))
            self.table.move_to_memory()
            self._write_rows(self._write_table)
        if summary.table != requested and requested.exists():
            say(f"{requested} is kept as it was. This run's table is {summary.table}.")

    def _write_table(self) -> None:
        """Write all rows, without the columns that the estimator never fills."""
        estimator = self.estimator
        rows = self.table.rows(estimator.screen, estimator.caveat)
        if estimator.screen is None:
            rows = rows.drop(SCREEN_COLUMNS)
        if not (estimator.smooth or estimator.profile):
            rows = rows.drop(RAW_COLUMNS, strict=False)
        write_table(rows, self.summary.table)

    def _save_overlay(self, overlay: OverlayWriter, *, is_short: bool) -> None:
        path = overlay.path
        if is_short and path.exists():
            path = _unused_name(path)
        if overlay.save_video(path) and path != overlay.path:
            say(f"{overlay.path} is kept as it was. This run's overlay is {path}.")
        if overlay.problem:
            self.summary.add_problem(overlay.problem)

    def _write_rows(self, write: Callable[[], None]) -> None:
        """Call `write`. If the disk is full, give up the overlay to make room, and try again."""
        try:
            write()
        except OSError:
            if self.overlay is None or not self.overlay.make_room():
                raise
            write()


def _unused_name(path: Path) -> Path:
    """Return the first of gaze.1.csv, gaze.2.csv and so on that does not exist, for gaze.csv."""
    names = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


@contextmanager
def _deferred_signals() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C, a kill or a closed terminal sets, in place of ending the work."""
    stop_requested = threading.Event()
    old_handlers = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        for number in signal.Signals:
            is_ending = number.name in ("SIGINT", "SIGTERM", "SIGHUP")  # Windows has no SIGHUP
            # A signal that is ignored, as under nohup, stays ignored.
            if is_ending and signal.getsignal(number) != signal.SIG_IGN:
                old_handlers[number] = signal.signal(number, lambda *_: stop_requested.set())
    try:
        yield stop_requested
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
