"""`record` serves the page that makes one recording, and waits until it is saved."""

import random
import threading
import webbrowser
from datetime import date
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.mesh import FaceFinder
from gazeline.media.recordings import video_path
from gazeline.media.targets import Size
from gazeline.progress import say
from gazeline.recorder.saving import prepared_folder
from gazeline.recorder.server import Plan, RecordingServer

_MAX_DURATION_S = 600
_MIN_TARGET_S = 0.5
_MAX_GRID_SIDE = 20
_MARGIN = 0.05  # between the outer targets and the screen's edge, as a share of its size


def record(
    person: str,
    folder: Path | str,
    *,
    session: str | None = None,
    grid: tuple[int, int] = (5, 3),
    target_s: float = 2.0,
    screen_mm: Size | None = None,
    port: int = 0,
    open_browser: bool = True,
    face_model: FaceFinder | Path | str | None = None,
) -> Path:
    """Show a person targets in a browser, and save their camera's video and the targets' times.

    Args:
        person: The person's name, which becomes a subfolder of `folder`.
        folder: The folder of recordings. It is made if it does not exist.
        session: The recording's name, which by default is today's date. If the person has a
            recording of that name, a number is added.
        grid: How many columns and rows of targets to show, in random order.
        target_s: For how long each target is shown.
        screen_mm: The width and height of the screen's picture, to be saved with the targets.
        port: The port on 127.0.0.1, or 0 for any that is free.
        open_browser: Whether to open the page. Its address is printed in any case.
        face_model: As for `GazeEstimator`. It checks that the face is in view.

    Returns:
        The path of the video, beside which its targets lie.

    Raises:
        GazelineError: No file can have these names, the folder cannot take a recording, or the
            port is in use.

    Example:
        ::

            video = gazeline.record("ann", "study", screen_mm=(530, 298))
    """
    if session is None:
        session = date.today().isoformat()
    video = video_path(Path(folder), person, session, ".webm")
    plan = Plan(person, _shuffled_targets(grid, target_s), target_s, screen_mm)
    with prepared_folder(video, plan.expected_bytes):
        if face_model is None or isinstance(face_model, Path | str):
            face_model = Landmarker(face_model)
        with RecordingServer(plan, video, face_model, port) as server:
            say(f"To record {person}, open {server.address} on this computer. Ctrl-C cancels.")
            if open_browser:
                # Some browsers keep this call waiting until they are closed.
                threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
            return server.serve_until_saved()


def _shuffled_targets(grid: tuple[int, int], target_s: float) -> list[tuple[float, float]]:
    """Return the grid's points as shares of the screen, in an order that nobody can anticipate."""
    columns, rows = grid
    if not all(2 <= side <= _MAX_GRID_SIDE for side in grid):
        raise GazelineError(f"The grid needs from 2 to {_MAX_GRID_SIDE} columns, and rows.")
    if not _MIN_TARGET_S <= target_s <= _MAX_DURATION_S / (columns * rows):
        raise GazelineError(
            f"Each target needs {_MIN_TARGET_S} s or more, and all {columns * rows} may take "
            f"{_MAX_DURATION_S} s at most."
        )
    xs, ys = (np.linspace(_MARGIN, 1 - _MARGIN, side).tolist() for side in grid)
    points = [(x, y) for x in xs for y in ys]
    random.shuffle(points)
    return points
