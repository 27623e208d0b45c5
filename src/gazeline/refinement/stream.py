"""Refine one person's gaze live, one sample at a time, in constant time and memory."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field

from gazeline.errors import GazelineError
from gazeline.files import write_text
from gazeline.geometry.angles import Floats
from gazeline.progress import say
from gazeline.refinement.gaze_log import EYES, Flags, Samples
from gazeline.refinement.job import FitOn, RefinementJob
from gazeline.refinement.migration import current_stream
from gazeline.refinement.outcome import Reason, note, shifted
from gazeline.refinement.refine import (
    EMPTY_MODEL,
    NO_REFERENCE,
    UNUSED_TRANSFORM,
    Tables,
    load_transform,
    open_reference,
    screen_size,
)
from gazeline.refinement.refiner import Refiner
from gazeline.refinement.state import Pair, Saved
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.tables.columns import ANGLES, PIXELS
from gazeline.storage.tables.lost import is_impossible, is_lost_alone

# Either (pitch_deg, yaw_deg) or (x_px, y_px), as the reference has them.
type Point = Sequence[float | None]


class Refined(NamedTuple):
    """This is a stream's answer for one sample."""

    point: tuple[float, float] | None  # None for a lost sample
    valid: bool  # whether the sample is trusted
    note: str | None  # why it is not trusted, or not corrected


class _State(Saved):
    """This is all that `Stream.save` writes."""

    format_version: Literal[2] = 2
    refiner: Refiner
    scale: Pair  # a point in the refiner's unit, times this, is in the user's
    transform: str | None  # the file, if it is not the shipped one
    transform_base64: str = ""  # the weights themselves, if they came with a model
    sessions: dict[str, int] = Field(default_factory=dict)  # the code of each session so far
    frame: str | None = None  # the last sample's session and frame
    frames: int = 0  # how many there have been


class Stream:
    """Refine one person's gaze as it arrives. Make one stream for each person.

    It gives what `refine(…, online=True)` gives for that person's rows. But it sees no cohort,
    which could be evidence of a bias, or be unlike the reference.

    Args:
        reference: Other people's log with `true_…` columns or, for the paper's method, a gazeline
            model, as for `refine`.
        screen_px: The screen's width and height. With no reference, the default method
            corrects only gaze that spills off it, and two eyes that disagree.
        method: "default" or "paper".
        person: The person's name, so that a reference which has their truth leaves it out.
        fit_on: A column and a value that mark the reference's rows in which everyone looked
            alike. Push this person's other samples with `fits=False`.
        transform: A file from `gazeline train-pt`, for the paper's method.

    Raises:
        GazelineError: There is neither a reference nor a screen, or a file cannot be read.

    Example:
        Refine points on a screen, and go on later:

            stream = gazeline.Stream(screen_px=(1920, 1080))
            point, valid, note = stream.push((812.0, 440.5))
            stream.save("state.json")
            stream = gazeline.Stream.load("state.json")
    """

    def __init__(
        self,
        reference: Tables | None = None,
        *,
        screen_px: tuple[float, float] | None = None,
        method: str = "default",
        person: str | None = None,
        fit_on: FitOn | None = None,
        transform: Path | str | None = None,
    ) -> None:
        if isinstance(reference, str) and reference == "cohort":
            raise GazelineError("A stream sees one person, and so has no cohort to compare with.")
        size_px = screen_size(screen_px)
        given, settings, weights = open_reference(reference, method, transform, None, size_px)
        # An empty table with both kinds of columns lets the reference choose the unit.
        schema = {"person": pl.String} | dict.fromkeys(ANGLES + PIXELS, pl.Float64)
        job = RefinementJob(pl.DataFrame(schema=schema), given, size_px, fit_on)
        refiner = job.refiner(person, settings, online=True)
        if reference is not None and given is None:
            say(EMPTY_MODEL)
        if refiner.reference is None:
            raise GazelineError(NO_REFERENCE)
        if transform is not None and (method == "default" or fit_on):
            say(UNUSED_TRANSFORM)
        self._transform = load_transform(weights) if method == "paper" else None
        self._state = _State(
            refiner=refiner,
            scale=size_px if size_px is not None and refiner.unit == "screen" else np.ones(2),
            transform=None if transform is None else str(Path(transform).resolve()),
        )
        # A workspace's next run replaces its model, so a saved stream needs a copy of the weights.
        if isinstance(weights, bytes) and method == "paper":
            self._state.transform_base64 = base64.b64encode(weights).decode()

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
        """Refine the next sample, and add it to the history.

        Args:
            point: (pitch, yaw) in degrees or (x, y) in pixels, or None for a lost sample.
            eye: "left" or "right", if the point is of one eye.
            session: Any value that tells the person's sessions apart.
            frame: Any value that both eyes of one moment share. Push them one after the other.
            sigma: The estimator's uncertainty on each axis, in the point's unit.
            sides: The left and the right eye's points, if `point` is their mean.
            valid: Whether the tracker trusts the sample.
            fits: Whether the correction may be fitted on the sample.
            calibration: The true point, if this is a calibration sample.

        Returns:
            The refined point, whether it is trusted, and a note or None.
        """
        if eye not in EYES:
            raise GazelineError(f"eye is {eye!r}. It must be left, right or None.")
        state = self._state
        given = [point, calibration, sigma]
        if sides is not None:
            given.extend(sides)
        pairs = np.array([(None, None) if pair is None else pair for pair in given], float)
        pairs[self._is_lost(pairs)] = np.nan
        scaled = pairs / state.scale

        session_code = state.sessions.setdefault(repr(session), len(state.sessions))
        moment = None if frame is None else f"{session!r} {frame!r}"
        if moment is None or moment != state.frame:
            state.frames += 1
        state.frame = moment
        samples = Samples(
            points=scaled[:1],
            truth=scaled[1:2],
            sigma=scaled[2:3],
            sides=scaled[None, 3:],
            time_s=np.array([np.nan]),
            eye=np.array([EYES[eye]]),
            session=np.array([session_code]),
            frame=np.array([state.frames]),
            valid=np.array([valid]),
            usable=np.isfinite(pairs[:1]).all(1) & valid,
            has_profile=np.array([False]),
            fits=np.array([fits and calibration is None]),
            calibrates=np.array([calibration is not None]),
        )
        outcome = state.refiner.refine(samples, self._transform)
        first, second = shifted(pairs[:1], outcome.shifts * state.scale, state.refiner.unit)[0]
        distrust, hold = int(outcome.distrust[0]), int(outcome.hold[0])
        return Refined(
            point=None if np.isnan(first) else (float(first), float(second)),
            valid=distrust == Reason.NONE,
            note=note(distrust, hold),
        )

    def _is_lost(self, pairs: Floats) -> Flags:
        """Mark what is lost among a sample's point, target, sigma and sides, in that order."""
        refiner = self._state.refiner
        quantities = ANGLES if refiner.unit == "deg" else PIXELS
        reference = refiner.reference
        at_corner = (
            reference is not None and (reference.field.mean > reference.field.size / 4).all()
        )
        is_lost = is_lost_alone(pairs, quantities, origin_at_corner=bool(at_corner))
        is_lost[1] = is_impossible(pairs, quantities)[1]  # a target may be at the origin
        is_lost[2] = np.isinf(pairs[2]).any()  # a sigma may have any finite size
        return is_lost

    def save(self, path: Path | str) -> None:
        """Write the stream's state as JSON, with the reference inside."""
        check_outside_stage_outputs(path)
        write_text(Path(path), self._state.model_dump_json())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Return a stream that goes on exactly where `save` left off."""
        try:
            state = _State.model_validate(current_stream(json.loads(Path(path).read_bytes())))
        except KeyError, TypeError, ValueError:
            raise GazelineError(
                f"{path} is not a saved stream, is damaged, or comes from a newer gazeline."
            ) from None
        stream = cls.__new__(cls)
        stream._state = state
        stream._transform = None
        if state.refiner.method.name == "paper":
            weights = base64.b64decode(state.transform_base64)
            stream._transform = load_transform(weights if weights else state.transform)
        return stream
