"""A reference is what is known of an estimator in one set-up. A history is judged against it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, ValidationError

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.refinement.field import TINY, FieldOfView
from gazeline.refinement.state import Pair, Saved

MIN_COHORT = 3  # fewer people than this say little about how people differ


class Level(Saved):
    """A level describes offsets: of people from everyone, eyes from people, or sessions from eyes.

    A mean is offset because the person really looked elsewhere, or because the estimator is biased.
    """

    variance: Pair
    real_share: Pair  # of an offset: the slope of the true offset on the predicted one
    per_sample: float  # one over the usual count of samples

    @classmethod
    def unknown(cls) -> Self:
        """Return a level at which no offset is taken for a bias."""
        return cls(variance=np.zeros(2), real_share=np.ones(2), per_sample=0)


class Reference(Saved):
    """A reference holds statistics over people, and none of one. Pairs are in `field.unit`."""

    field: FieldOfView
    people: int
    labelled: bool  # its people have truth beside their predictions
    # It is fitted on rows in which everyone looked alike, so their variance means nothing.
    offset_only: bool

    centre: Pair  # of people's mean predictions
    between_sd: Annotated[Pair, Field(alias="scatter")]  # the SD of those means
    common_bias: Pair  # what everyone's predictions share
    eye_centre: Pair  # the offset of left eyes from `centre`; right eyes lie opposite
    eye_bias: Pair  # the part of that offset which is bias
    person: Level
    eye: Level
    session: Level

    within_sd: Annotated[Pair, Field(alias="spread")]  # the SD within a usual history
    # The SD over people of the logarithm of their within-person SD
    within_sd_variation: Annotated[Pair, Field(alias="spread_doubt")]
    signal_share: Pair  # of the variance within a history, which is gaze and not noise
    # How many neighbouring samples are worth one independent sample
    autocorrelation_length: Annotated[Pair, Field(alias="memory")]
    gain: Pair  # from predicted to true, within a usual history
    gain_slope: Pair  # of the gain's logarithm on the within-person SD's

    width: Pair  # the within-person SD over all rows, fitted on or not
    sigma: float | None  # a usual prediction's, if the estimator gives one
    uses_transform: bool = False
    # How the cohort at hand is unlike this reference, if it is
    cohort_mismatch: Annotated[str, Field(alias="doubt")] = ""

    def sampling_variance(self, level: Level, count: Floats) -> Floats:
        """Return the variance of a mean of only `count` samples, beyond the usual at `level`."""
        shortfall = np.maximum(1 / np.maximum(count, 1) - level.per_sample, 0)
        share = np.minimum(self.autocorrelation_length * shortfall, 0.9)
        return share * self.within_sd**2 + TINY**2


def model_reference(card: Mapping[str, object], model: Path) -> Reference:
    """Return the reference on a published model's card."""
    try:
        return Reference.model_validate(card["refinement"])
    except (KeyError, ValidationError):
        raise GazelineError(
            f"The card of {model} has no whole reference. Use a published outputs/model."
        ) from None
