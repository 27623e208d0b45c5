"""The command that makes a recording."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gazeline.cli.options import ScreenMm, parse_size
from gazeline.cli.video import FaceModel
from gazeline.errors import GazelineError
from gazeline.progress import say


def record(
    person: Annotated[str, Argument(help="The person's name.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="The folder of recordings.")
    ],
    session: Annotated[
        str | None, Option(metavar="NAME", help="The recording's name. By default, today's date.")
    ] = None,
    screen_mm: ScreenMm = None,
    grid: Annotated[str, Option(metavar="CxR", help="The columns and rows of targets.")] = "5x3",
    seconds: Annotated[float, Option(help="For how long each target is shown.")] = 2.0,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port, on 127.0.0.1; 0 takes any that is free.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in the default browser.")] = True,
    face_model: FaceModel = None,
) -> None:
    """Record a person who looks at targets, with a page in the browser."""
    from gazeline.recorder.record import record

    columns, _, rows = grid.lower().partition("x")
    if not (columns.isdecimal() and rows.isdecimal()):
        raise GazelineError(f"{grid!r} is not a number of columns and of rows, as in 5x3.")
    video = record(
        person,
        output,
        session=session,
        grid=(int(columns), int(rows)),
        target_s=seconds,
        screen_mm=parse_size(screen_mm),
        port=port,
        open_browser=browser,
        face_model=face_model,
    )
    say(f"Wrote {video} and its targets")
