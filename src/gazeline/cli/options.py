"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from gazeline.errors import GazelineError

READERS = "columbia, eve, gazehub, mpiifacegaze, mpiigaze, recordings, table, utmultiview or xgaze."

# Typer does not look inside a `type` statement, so options are plain assignments.
OutputTable = Annotated[
    Path, Option("--output", "-o", help="A .parquet, .csv, .tsv or .xlsx file.")
]
Force = Annotated[bool, Option("--force", help="Replace the output if it exists.")]
Screen = Annotated[str | None, Option(metavar="WxH", help="The screen's size in pixels.")]
ScreenMm = Annotated[str | None, Option(metavar="WxH", help="The screen's size in millimetres.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="OURS=YOURS", help="Read a column by another name: x_px=GazeX."),
]


def parse_size(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*[xX×]\s*(\d+(?:\.\d+)?)\s*", text)):
        raise GazelineError(f"{text!r} is not a width and a height, as in 1920x1080.")
    return float(found[1]), float(found[2])


def parse_point(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    number = r"\s*([+-]?\d+(?:\.\d+)?)\s*"
    if not (found := re.fullmatch(f"{number},{number}(?:,{number})?", text)):
        raise GazelineError(f"{text!r} is not two or three numbers, as in 172,-8.")
    return float(found[1]), float(found[2]), float(found[3] or 0)


def parse_pair(text: str, form: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise GazelineError(f"{text!r} is not {form}.")
    return name, value


def parse_columns(columns: list[str] | None) -> dict[str, str]:
    return dict(parse_pair(text, "OURS=YOURS, as in x_px=GazeX") for text in columns or [])
