"""The columns of a gaze table. docs/files.md says what each means."""

from collections.abc import Collection
from typing import Literal

Quantities = tuple[str, str]

ANGLES = ("pitch_deg", "yaw_deg")
PIXELS = ("x_px", "y_px")
SCREEN = ("screen_width_px", "screen_height_px")
SCREEN_MM = ("screen_width_mm", "screen_height_mm")
TO_SCREEN = "to_screen"  # only between stages
FRAME = ("person", "session", "image", "time_s")  # what both eyes of one moment share

_KINDS = ("", "true_", "refined_", "sigma_", "left_", "right_")
NUMBERS = (
    *(kind + name for kind in _KINDS for name in ANGLES + PIXELS),
    "time_s",
    *SCREEN,
    *SCREEN_MM,
)
FLAGS = ("valid", "calibration")
TEXTS = ("person", "session", "image", "eye", "note")
KNOWN = (*TEXTS, *NUMBERS, *FLAGS)


def named(prefix: str, quantities: Quantities = ANGLES) -> list[str]:
    """The two columns of one kind.

    >>> named("true_")
    ['true_pitch_deg', 'true_yaw_deg']
    """
    return [prefix + quantity for quantity in quantities]


def quantities_in(columns: Collection[str], *prefixes: str) -> list[Quantities]:
    """Those of angles and pixels that have both their columns under every prefix."""
    return [
        quantities
        for quantities in (ANGLES, PIXELS)
        if all(name in columns for prefix in prefixes for name in named(prefix, quantities))
    ]


def unit_of(quantities: Quantities) -> Literal["deg", "px"]:
    return "deg" if quantities == ANGLES else "px"
