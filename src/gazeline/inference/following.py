"""Whether a recording's eyes follow its targets. If not, a calibration would only do harm."""

from collections.abc import Sequence

import numpy as np

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.inference.targets import MIN_PLACES, Target

MAX_LAG_S = 5.0

_LAG_STEP_S = 0.05
_MIN_MISFIT_DEG, _CLEARLY_BETTER, _AS_GOOD = 2.0, 0.6, 1.1
_MIN_RANGE_DEG, _MIN_CORRELATION = 5.0, 0.6


def require_same_clock(times_s: Floats, gaze_deg: Floats, targets: Sequence[Target]) -> None:
    """From (N,) times and (N, 2) directions. A recorder seldom starts with the first target."""
    lags_s = np.arange(-MAX_LAG_S, MAX_LAG_S + _LAG_STEP_S / 2, _LAG_STEP_S)
    misfits_deg, counts = np.array([_misfit(times_s - x, gaze_deg, targets) for x in lags_s]).T
    # A lag that moves targets out of the recording fits the rest too easily.
    stated = len(lags_s) // 2
    misfits_deg[counts < counts[stated]] = np.inf
    best_deg = misfits_deg.min()
    if misfits_deg[stated] > _MIN_MISFIT_DEG and best_deg < _CLEARLY_BETTER * misfits_deg[stated]:
        lag_s = np.median(lags_s[misfits_deg <= _AS_GOOD * best_deg])
        raise GazelineError(
            f"The eyes fit the targets far better with {lag_s:+.1f} s added to their times, which "
            "must count from the recording's first frame. Mend the table."
        )


def require_same_way(guess_deg: Floats, true_deg: Floats) -> None:
    """From (N, 2) directions, one for each eye and target."""
    judged = (np.ptp(true_deg, 0) > _MIN_RANGE_DEG) & (np.ptp(guess_deg, 0) > 0)
    pitch, yaw = (
        np.corrcoef(guess_deg[:, axis], true_deg[:, axis])[0, 1] if judged[axis] else np.nan
        for axis in (0, 1)
    )
    if yaw < -_MIN_CORRELATION:
        raise GazelineError(
            "The eyes move left as the targets move right. If the recording is mirrored, add "
            "--mirrored, and if not, leave that out."
        )
    if pitch < -_MIN_CORRELATION:
        raise GazelineError("The eyes move up as the targets move down. Count y_px from the top.")
    if judged.any() and np.nanmax([pitch, yaw]) < _MIN_CORRELATION:
        raise GazelineError(
            "The eyes do not follow the targets. Check that the table is this recording's, and "
            "its times. `gazeline predict --overlay` shows what was seen."
        )


def _misfit(times_s: Floats, gaze_deg: Floats, targets: Sequence[Target]) -> tuple[float, int]:
    """How far gaze is from any linear function of the targets, and how many targets have some."""
    starts_s, ends_s = np.array([(target.settled_s, target.end_s) for target in targets]).T
    shown = np.searchsorted(starts_s, times_s, "right") - 1
    held = (shown >= 0) & (times_s < ends_s[shown])
    if (count := len(np.unique(shown[held]))) < MIN_PLACES:
        return np.inf, count
    points = np.array([(*target.point_px, 1) for target in targets])[shown[held]]
    fitted_deg = points @ np.linalg.lstsq(points, gaze_deg[held])[0]
    return float(np.linalg.norm(fitted_deg - gaze_deg[held], axis=1).mean()), count
