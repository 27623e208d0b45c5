"""A sample's fields, from arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Floats
from gazeline.geometry.normalisation import Normalisation
from gazeline.geometry.screen import Screen
from gazeline.storage.tables.columns import SCREEN, SCREEN_MM, TO_SCREEN


def angle_fields(gaze_deg: ArrayLike | None, head_deg: ArrayLike | None = None) -> dict[str, Any]:
    """None or NaN is not known."""
    fields: dict[str, Any] = {}
    for kind, angles_deg in (("true", gaze_deg), ("head", head_deg)):
        known = angles_deg is not None and np.isfinite(angles_deg).all()
        pitch_deg, yaw_deg = np.asarray(angles_deg, float).tolist() if known else (None, None)
        fields |= {f"{kind}_pitch_deg": pitch_deg, f"{kind}_yaw_deg": yaw_deg}
    return fields


def screen_fields(screen: Screen, projection: Floats) -> dict[str, Any]:
    """`projection` takes the sample's labels to the screen."""
    if not np.isfinite(projection).all():
        return {}
    sizes = zip(
        SCREEN + SCREEN_MM, np.hstack([screen.size_px, screen.size_mm]).tolist(), strict=True
    )
    return {TO_SCREEN: projection.ravel().tolist(), **dict(sizes)}


def turn_fields(view: Normalisation) -> dict[str, Any]:
    """So that a sample's directions are in the camera's frame and not the virtual one's."""
    pitch_deg, yaw_deg = view.toward_deg.tolist()
    return {"roll_deg": view.roll_deg, "toward_pitch_deg": pitch_deg, "toward_yaw_deg": yaw_deg}
