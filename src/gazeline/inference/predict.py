"""A video, a picture, a folder or a camera to a gaze table: what `gazeline predict` calls."""

import itertools
import signal
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.overlay_files import OverlayWriter, check_overlay
from gazeline.inference.rows import Rows
from gazeline.media.sources import FrameSource, find_source
from gazeline.media.video import Frame
from gazeline.progress import say
from gazeline.storage.outputs import check_output
from gazeline.storage.tables.formats import suffix_of


@dataclass
class Summary:
    table: Path
    frames: int = 0
    # For each person, the rows with each note. Valid rows have the note None.
    notes: dict[str, Counter[str | None]] = field(default_factory=lambda: defaultdict(Counter))
    # Why the input ended early, the overlay failed, or the table has another format.
    problem: str | None = None
    interrupted: bool = False

    def add_problem(self, problem: object) -> None:
        sentence = f"{str(problem).rstrip('.')}."
        self.problem = f"{self.problem} {sentence}" if self.problem else sentence


def predict(
    source: Path | str | int,
    estimator: GazeEstimator,
    output: Path | str,
    *,
    overlay: Path | str | None = None,
    force: bool = False,
) -> Summary:
    """After damage or Ctrl-C, the files hold the frames so far, and the summary says why.

    A short table or video never replaces an earlier one, but goes beside it: see `Summary.table`.
    """
    found = find_source(source, estimator.rig.lens.size_px if estimator.rig.lens else None)
    output, overlay = Path(output), None if overlay is None else Path(overlay)
    check_outputs(found, output, overlay, force=force)
    if estimator.smooth and not found.has_times:
        raise GazelineError(f"--smooth needs times, and a {found.kind} has none. Leave it out.")
    estimator.reset()
    output.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        frames = stack.enter_context(closing(found.frames()))
        first = next(frames)  # so that a wrong input fails before any file is made
        rows = stack.enter_context(closing(Rows(output.parent)))
        writer = stack.enter_context(closing(OverlayWriter(overlay, found))) if overlay else None
        stop, summary = stack.enter_context(_noting_interrupts()), Summary(output)
        try:
            for frame in itertools.chain([first], frames):
                _process(frame, found, estimator, rows, writer, summary)
                _with_room(rows.spool, writer)
                if stop.is_set():
                    summary.interrupted = True
                    break
        except (GazelineError, OSError) as error:
            if not summary.frames:
                raise
            summary.add_problem(error)

        # A camera has no end but Ctrl-C.
        is_short = bool(summary.problem) or (summary.interrupted and found.kind != "camera")
        _save_table(rows, estimator, writer, summary, is_short=is_short)
        if writer:
            _save_overlay(writer, summary, is_short=is_short)
    return summary


def check_outputs(source: FrameSource, output: Path, overlay: Path | None, *, force: bool) -> None:
    suffix_of(output)
    # A table may lie among a folder's pictures, since it cannot be one of them.
    inputs = [source.path] if source.path and source.kind != "folder" else []
    check_output(output, force=force, inputs=inputs)
    if overlay:
        check_overlay(overlay, source, force=force)


def _process(
    frame: Frame,
    source: FrameSource,
    estimator: GazeEstimator,
    rows: Rows,
    writer: OverlayWriter | None,
    summary: Summary,
) -> None:
    if frame.image is None:
        faces = [estimator.without_face(str(frame.problem))]
    else:
        faces = estimator.estimate(frame.image, frame.time_s)
        if writer:
            writer.add(frame, partial(estimator.draw, frame.image, faces))
    for face in faces:
        # Faces of two files are two people, as far as is known.
        person = estimator.person or f"{frame.name or source.name} {face.person}"
        rows.add(person, summary.frames, frame, face)
        summary.notes[person if source.has_times else estimator.person or "all"][face.note] += 1
    summary.frames += 1


def _save_table(
    rows: Rows,
    estimator: GazeEstimator,
    writer: OverlayWriter | None,
    summary: Summary,
    *,
    is_short: bool,
) -> None:
    """A camera's rows cannot be had again, so what xlsx or the disk cannot hold becomes Parquet."""
    output = summary.table
    if is_short and output.exists():
        summary.table = _unused_name(output)
    try:
        _with_room(partial(rows.write, summary.table, estimator), writer)
    except (GazelineError, OSError) as error:
        summary.add_problem(f"{summary.table} could not be written: {error}")
        summary.table = _unused_name(output.with_suffix(".parquet"))
        rows.move_to_memory()
        _with_room(partial(rows.write, summary.table, estimator), writer)
    if summary.table != output and output.exists():
        say(f"{output} is kept as it was. This run's table is {summary.table}.")


def _save_overlay(writer: OverlayWriter, summary: Summary, *, is_short: bool) -> None:
    path = _unused_name(writer.path) if is_short and writer.path.exists() else writer.path
    if writer.save_video(path) and path != writer.path:
        say(f"{writer.path} is kept as it was. This run's overlay is {path}.")
    if writer.problem:
        summary.add_problem(writer.problem)


def _with_room(write: Callable[[], None], writer: OverlayWriter | None) -> None:
    """Write rows, at the cost of the overlay if the disk does not hold both."""
    try:
        write()
    except OSError:
        if not (writer and writer.make_room()):
            raise
        write()


def _unused_name(path: Path) -> Path:
    names = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


@contextmanager
def _noting_interrupts() -> Iterator[threading.Event]:
    """Ctrl-C or a closed terminal then stops the work between two frames."""
    stop = threading.Event()
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            endings = (x for x in signal.Signals if x.name in ("SIGINT", "SIGTERM", "SIGHUP"))
            # One that is ignored, as under nohup, stays so.
            for number in (x for x in endings if signal.getsignal(x) != signal.SIG_IGN):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop
