"""The names of a gaze table's columns. docs/files.md says what each one means."""

from collections.abc import Collection
from typing import Literal

# The two coordinates of a gaze, without a prefix such as "true_": either ANGLES or PIXELS.
type Quantities = tuple[str, str]

ANGLES = ("pitch_deg", "yaw_deg")
PIXELS = ("x_px", "y_px")
SCREEN = ("screen_width_px", "screen_height_px")
SCREEN_MM = ("screen_width_mm", "screen_height_mm")
DISTANCE = "viewing_distance_mm"  # from the eyes to the screen
TO_SCREEN = "to_screen"  # a row's 3×3 projection onto the screen, which only stages pass on
FRAME = ("person", "session", "image", "time_s")  # both eyes of one frame share these

POINT_PREFIXES = ("", "true_", "refined_", "left_", "right_")
POINTS = tuple(prefix + name for prefix in POINT_PREFIXES for name in ANGLES + PIXELS)
NUMBERS = (
    *POINTS,
    *("sigma_" + name for name in ANGLES + PIXELS),
    "time_s",
    *SCREEN,
    *SCREEN_MM,
    DISTANCE,
)
FIT_ON_ROW = "fit_on_row"
FITTED = ("calibration", FIT_ON_ROW)  # either marks a row that shaped its own correction
IS_SAMPLE = "is_sample"  # false in an export's rows for messages and events, which lose no gaze
FLAGS = ("valid", IS_SAMPLE, *FITTED)
TEXTS = ("person", "session", "image", "eye", "note")
KNOWN = (*TEXTS, *NUMBERS, *FLAGS)


def named(prefix: str, quantities: Quantities = ANGLES) -> list[str]:
    """Return the names of the two columns that have this prefix.

    >>> named("true_")
    ['true_pitch_deg', 'true_yaw_deg']
    """
    return [prefix + quantity for quantity in quantities]


def quantities_in(columns: Collection[str], *prefixes: str) -> list[Quantities]:
    """Return which of ANGLES and PIXELS have both their columns under every prefix.

    >>> quantities_in(["x_px", "y_px", "pitch_deg"], "")
    [('x_px', 'y_px')]
    """
    found: list[Quantities] = []
    for quantities in (ANGLES, PIXELS):
        if all(set(named(prefix, quantities)).issubset(columns) for prefix in prefixes):
            found.append(quantities)
    return found


def unit_of(quantities: Quantities) -> Literal["deg", "px"]:
    """Return the unit in which the names of these columns end."""
    return "deg" if quantities == ANGLES else "px"
