"""Self-Calibration (SC) moves the mean of a person's gaze onto where people look on average."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import FieldOfView
from gazeline.refinement.gaze_log import Codes, Flags
from gazeline.refinement.outcome import Reason, first_reason
from gazeline.refinement.state import Moments, RunningSums, moment_terms


def self_calibrate(
    points: Floats, eyes: Codes, counted: Flags, field: FieldOfView, sums: RunningSums
) -> tuple[Floats, Codes]:
    """Apply the paper's Eq. 2: shift each point by the dataset's mean less its history's mean.

    Args:
        points: (N, 2) predictions of one person, in the field's unit.
        eyes: Each row's eye. A row's history is the other rows of that eye or, online, the earlier.
        counted: Whether each row is trusted, and so is a part of the others' histories.
        field: The field of view, whose `mean` is the dataset's.
        sums: The sums over the histories, which are updated.

    Returns:
        The (N, 2) shifts, and each row's `Reason` to hold back. A row with no history is not moved.
    """
    own = moment_terms(points - field.mean, counted)
    history = Moments(sums.add("valid", eyes, own) - own)
    is_empty = history.count == 0
    return np.where(is_empty, 0, -history.mean), first_reason((is_empty[:, 0], Reason.SHORT))
