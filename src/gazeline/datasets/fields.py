"""A sample's fields, from arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Floats
from gazeline.geometry.screen import Screen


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
    names = [f"screen_{side}_{unit}" for unit in ("px", "mm") for side in ("width", "height")]
    sizes = [*screen.size_px.tolist(), *screen.size_mm.tolist()]
    return {"to_screen": projection.ravel().tolist(), **dict(zip(names, sizes, strict=True))}
