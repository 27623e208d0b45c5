"""A video, a picture, a folder or a camera to a gaze table: what `gazeline predict` calls."""

import itertools
import signal
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.overlay_files import Writer, check_overlay, overlay_writer
from gazeline.inference.rows import Rows
from gazeline.inference.sources import Source, find_source
from gazeline.inference.video import Frame
from gazeline.storage.outputs import check_output
from gazeline.storage.tables import suffix_of


@dataclass
class Summary:
    table: Path
    frames: int = 0
    # For each person, the rows with each note. Valid rows have the note None.
    notes: dict[str, Counter[str | None]] = field(default_factory=lambda: defaultdict(Counter))
    problem: str | None = None  # why the input ended early, or the table is another file
    interrupted: bool = False


def predict(
    source: Path | str | int,
    estimator: GazeEstimator,
    output: Path | str,
    *,
    overlay: Path | str | None = None,
    force: bool = False,
) -> Summary:
    """After damage or Ctrl-C, the files hold the frames so far, and the summary says why."""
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
        rows = Rows(
            Path(stack.enter_context(tempfile.TemporaryDirectory(".partial", ".", output.parent)))
        )
        writer = stack.enter_context(overlay_writer(overlay, found)) if overlay else None
        stop, summary = stack.enter_context(_noting_interrupts()), Summary(output)
        try:
            for frame in itertools.chain([first], frames):
                _process(frame, found, estimator, rows, writer, summary)
                if stop.is_set():
                    summary.interrupted = True
                    break
        except (GazelineError, OSError) as error:
            if not summary.frames:
                raise
            summary.problem = str(error)
        _save(rows, estimator, summary)
    return summary


def check_outputs(source: Source, output: Path, overlay: Path | None, *, force: bool) -> None:
    suffix_of(output)
    # A table may lie among a folder's pictures, since it cannot be one of them.
    inputs = [source.path] if source.path and source.kind != "folder" else []
    check_output(output, force=force, inputs=inputs)
    if overlay:
        check_overlay(overlay, source, force=force)


def _process(
    frame: Frame,
    source: Source,
    estimator: GazeEstimator,
    rows: Rows,
    writer: Writer | None,
    summary: Summary,
) -> None:
    if frame.image is None:
        faces = [estimator.without_face(str(frame.problem))]
    else:
        faces = estimator.estimate(frame.image, frame.time_s)
        if writer:
            writer(frame, estimator.draw(frame.image, faces))
    for face in faces:
        # Faces of two files are two people, as far as is known.
        person = estimator.person or f"{frame.name or source.name} {face.person}"
        rows.add(person, summary.frames, frame, face)
        summary.notes[person if source.has_times else estimator.person or "all"][face.note] += 1
    summary.frames += 1


def _save(rows: Rows, estimator: GazeEstimator, summary: Summary) -> None:
    try:
        rows.write(summary.table, estimator)
    except GazelineError as refusal:  # by xlsx, when a camera's rows cannot be had again
        spares = (summary.table.with_suffix(f".{x}.parquet") for x in itertools.count(1))
        summary.table = next(path for path in spares if not path.exists())
        summary.problem = f"{summary.problem or ''} {refusal}".strip()
        rows.write(summary.table, estimator)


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
