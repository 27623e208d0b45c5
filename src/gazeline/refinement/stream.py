"""Refine one person's gaze live: one sample in, one out, in constant time and memory."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import ValidationError

from gazeline.errors import GazelineError
from gazeline.files import write_text
from gazeline.refinement.arrays import Pair, Saved
from gazeline.refinement.gaze_log import EYES, Samples
from gazeline.refinement.job import NO_REFERENCE, FitOn, RefinementJob
from gazeline.refinement.outcome import note, refined
from gazeline.refinement.refine import Tables, open_setup, screen_size
from gazeline.refinement.refiner import Refiner
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.tables.columns import ANGLES, PIXELS
from gazeline.storage.tables.logs import TablePath

Point = Sequence[float | None]  # (pitch_deg, yaw_deg) or (x_px, y_px), as the reference has them


class Refined(NamedTuple):
    point: tuple[float, float] | None
    valid: bool
    note: str | None


class _State(Saved):
    format_version: Literal[1] = 1
    refiner: Refiner
    scale: Pair
    transform: str | None  # the file, if it is not the shipped one
    transform_base64: str = ""  # the weights themselves, if they came with a model
    sessions: dict[str, int] = {}  # noqa: RUF012, since pydantic copies it
    frame: str | None = None
    frames: int = 0


class Stream:
    """Gives what `refine(…, online=True)` gives for one person's rows, with the same arguments.

    `person` names them, so that a reference which has their truth leaves it out.
    """

    def __init__(
        self,
        reference: Tables | None = None,
        *,
        screen_px: tuple[float, float] | None = None,
        method: str = "default",
        person: str | None = None,
        fit_on: FitOn | None = None,
        transform: TablePath | None = None,
    ) -> None:
        size_px = screen_size(screen_px)
        schema = {"person": pl.String} | dict.fromkeys(ANGLES + PIXELS, pl.Float64)
        setup = open_setup(reference, method, transform, None, size_px)
        study = RefinementJob(pl.DataFrame(schema=schema), setup.reference, size_px, fit_on)
        refiner = study.refiner(person, setup.method, online=True, transform=None)
        if refiner.reference is None:
            raise GazelineError(NO_REFERENCE)
        self._transform = PersonTransform.load(setup.transform)
        self._state = _State(
            refiner=refiner,
            scale=size_px if size_px is not None and refiner.unit == "screen" else np.ones(2),
            transform=None if transform is None else str(Path(transform).resolve()),
        )
        # Online, only the paper's method uses the transform, and the next run replaces a model's.
        if isinstance(setup.transform, bytes) and method == "paper":
            self._state.transform_base64 = base64.b64encode(setup.transform).decode()

    def push(
        self,
        point: Point | None,
        *,
        eye: str | None = None,
        session: object = None,
        frame: object = None,
        sigma: Point | None = None,
        sides: tuple[Point | None, Point | None] | None = None,
        valid: bool = True,
        fits: bool = True,
        calibration: Point | None = None,
    ) -> Refined:
        """`point` is None for a lost sample, and `calibration` is the truth of a calibration row.

        Both eyes of one moment share `frame`; or `point` is their mean, and `sides` has the two.
        """
        if eye not in EYES:
            raise GazelineError(f"eye is {eye!r}. It must be left, right or None.")
        state = self._state
        given = [point, calibration, sigma, *(sides or ())]
        pairs = np.array([(None, None) if pair is None else pair for pair in given], float)
        pairs[np.isinf(pairs)] = np.nan
        scaled = pairs / state.scale

        label = repr(session)
        moment = None if frame is None else f"{label} {frame!r}"
        state.frames += moment is None or moment != state.frame
        state.frame = moment
        samples = Samples(
            points=scaled[:1],
            truth=scaled[1:2],
            sigma=scaled[2:3],
            sides=scaled[None, 3:],
            time_s=np.array([np.nan]),
            eye=np.array([EYES[eye]]),
            session=np.array([state.sessions.setdefault(label, len(state.sessions))]),
            frame=np.array([state.frames]),
            usable=np.isfinite(pairs[:1]).all(1) & valid,
            fits=np.array([fits and calibration is None]),
            calibrates=np.array([calibration is not None]),
        )
        outcome = state.refiner.refine(samples, self._transform)
        ((first, second),) = refined(pairs[:1], outcome.moves * state.scale, state.refiner.unit)
        return Refined(
            None if np.isnan(first) else (float(first), float(second)),
            not outcome.distrust[0],
            note(outcome.distrust[0], outcome.hold[0]),
        )

    def save(self, path: TablePath) -> None:
        """As JSON, with the reference inside."""
        check_outside_stage_outputs(path)
        write_text(Path(path), self._state.model_dump_json())

    @classmethod
    def load(cls, path: TablePath) -> Self:
        """Go on exactly where `save` left off."""
        stream = cls.__new__(cls)
        try:
            stream._state = _State.model_validate_json(Path(path).read_bytes())
        except ValidationError:
            raise GazelineError(f"{path} is no whole stream of this gazeline version.") from None
        stream._transform = PersonTransform.load(
            base64.b64decode(stream._state.transform_base64) or stream._state.transform
        )
        return stream
