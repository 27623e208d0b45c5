"""A reference holds the terms of the random-effects model, for one tracker in one set-up."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import FieldOfView
from gazeline.refinement.state import Pair, Saved

MIN_PEOPLE = 3  # fewer than this say little about how people differ

ZEROS: Floats = np.zeros(2)
ONES: Floats = np.ones(2)


class Level(Saved):
    """A level describes offsets: of people from everyone, eyes from people, or sessions from eyes.

    A variance of None is not known, and is then estimated from the offset itself.
    """

    bias_variance: Pair | None = ZEROS
    habit_variance: Pair | None = ZEROS
    # One over the number of fixations in the histories on which `habit_variance` was measured. It
    # holds their sampling error too. This is 0 for a habit that is assumed.
    per_fixation: float = 0


class Reference(Saved):
    """A reference holds statistics over people, and none of one. Pairs are in `field.unit`."""

    field: FieldOfView
    people: int = 0
    labelled: bool = False  # its people have truth beside their predictions
    on_screen: bool = False  # the field is a screen, so that gaze beyond it is evidence of a bias

    centre: Pair  # of people's mean predictions
    shared_bias: Pair = ZEROS
    eye_centre: Pair = ZEROS  # the offset of left eyes from `centre`; right eyes lie opposite
    shared_eye_bias: Pair = ZEROS  # the part of that offset which is bias
    person: Level = Level()
    eye: Level = Level()
    session: Level = Level()

    between_sd: Pair  # of people's mean predictions
    within_sd: Pair  # of the predictions in a usual history
    log_sd_variation: Pair  # the SD over people of the logarithm of their within-person SD
    gain: Pair = ONES  # from predicted to true, within a usual history
    gain_slope: Pair = ZEROS  # of the gain's logarithm on the within-person SD's
    sigma: float | None = None  # a usual prediction's, if the estimator gives one

    # With `--fit-on` alone: the variance of one fixation's error, over that of the bias
    noise_ratio: Pair | None = None
    cohort_mismatch: str = ""  # how the cohort at hand is unlike this reference, if it is


def shrunk(estimate: Floats, error_variance: Floats) -> Floats:
    """Apply the James-Stein rule: an estimate within its standard error of 0 becomes 0."""
    is_clear = estimate**2 > error_variance
    return np.where(is_clear, estimate - error_variance / np.where(is_clear, estimate, 1), 0)
