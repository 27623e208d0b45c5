"""What is known of an estimator in one set-up, against which a person's history is judged."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.refinement.arrays import Pair, Saved
from gazeline.refinement.field import TINY, Field


class Level(Saved):
    """How means stray at one level: people from everyone, eyes from people, or sessions from eyes.

    A mean strays because the person really looked elsewhere, or because the estimator is biased.
    """

    variance: Pair
    real_share: Pair  # of a stray: the slope of the true one on the predicted one
    per_sample: float  # one over the usual count of samples

    @classmethod
    def unknown(cls) -> "Level":
        return cls(variance=np.zeros(2), real_share=np.ones(2), per_sample=0)


class Reference(Saved):
    """It holds sums over people, and nothing of any one of them. Pairs are in `field.unit`."""

    field: Field
    people: int
    labelled: bool  # its people have truth beside their predictions
    offset_only: (
        bool  # it is fitted on rows where everyone looked alike, whose spread means nothing
    )

    centre: Pair  # of people's mean predictions
    scatter: Pair  # the deviation of those means
    common_bias: Pair  # what everyone's predictions share
    eye_centre: Pair  # of left eyes from `centre`; right eyes lie opposite
    eye_bias: Pair
    person: Level
    eye: Level
    session: Level

    spread: Pair  # the deviation within a usual history
    spread_doubt: Pair  # the deviation of its logarithm, over people
    signal_share: Pair  # of the variance within a history, which is gaze and not noise
    memory: Pair  # how many neighbouring samples are worth one independent sample
    gain: Pair  # from predicted to true, within a usual history
    gain_slope: Pair  # of the gain's logarithm on the spread's

    width: Pair  # `spread` over all rows, fitted on or not
    sigma: float | None  # a usual prediction's, if the estimator gives one
    uses_transform: bool = False
    doubt: str = ""  # why the cohort at hand is unlike this reference

    def luck(self, level: Level, count: Floats) -> Floats:
        """The variance that the mean of only `count` samples has, beyond the usual at `level`."""
        shortfall = np.maximum(1 / np.maximum(count, 1) - level.per_sample, 0)
        return np.minimum(self.memory * shortfall, 0.9) * self.spread**2 + TINY**2


def model_reference(card: Mapping[str, object], model: Path) -> Reference:
    """The reference on a published model's card."""
    try:
        return Reference.model_validate(card["refinement"])
    except (KeyError, ValidationError):
        raise GazelineError(
            f"The card of {model} has no whole reference. Use a published outputs/model."
        ) from None
