"""Describe the exports of other eye trackers. To support another one, add an entry to `EXPORTS`.

Columns are named as `from_tracker.spell` spells them. docs/trackers.md says what each entry was
checked against.
"""

from dataclasses import dataclass, replace
from typing import Literal

# px: (x, y) in pixels from the screen's top left
# share: the same, as shares of the screen's width and height
# rad: our pitch and yaw, in radians
# rad_from_z: radians toward image right and toward image down, each measured from -z
# vector: (x, y, z) in the camera's frame
type Unit = Literal["px", "share", "rad", "rad_from_z", "vector"]


@dataclass(frozen=True)
class Gaze:
    """These columns of an export hold the gaze of one eye, or of both together."""

    columns: str  # with spaces between them; a single one holds text such as "(0.1, 0.2)"
    unit: Unit
    validity: str | None = None  # a column, which the export may lack


@dataclass(frozen=True)
class Export:
    """An export is known by any of its gaze columns, and may lack every other one named here."""

    name: str
    both: Gaze | None = None  # without it, the gaze is the mean of the eyes that were found
    left: Gaze | None = None  # the person's own left eye
    right: Gaze | None = None
    valid_codes: tuple[str, ...] = ("1", "true")
    marks: tuple[str, ...] = ()  # it has one of these too, if other tables use its gaze columns
    sample_rows: tuple[str, str] | None = None  # a column, and its value in rows that are samples
    clocks: tuple[tuple[str, float], ...] = ()  # columns of time, each with its ticks per second
    starts_at_first_row: bool = False  # whether time is counted from there
    person: str | None = None
    face: str | None = None  # numbers the faces in one file
    session: str | None = None
    screen: tuple[str, str] | None = None  # its width and height in pixels


_OPENFACE = Export(
    "OpenFace",
    both=Gaze("gaze_angle_x gaze_angle_y", "rad_from_z", "success"),  # version 1 lacks these
    # OpenFace's first eye is the one on the image's left, which is the person's right.
    right=Gaze("gaze_0_x gaze_0_y gaze_0_z", "vector", "success"),
    left=Gaze("gaze_1_x gaze_1_y gaze_1_z", "vector", "success"),
    clocks=(("timestamp", 1),),
    face="face_id",
)
_TOBII_PRO_SDK = Export(
    "Tobii Pro SDK",
    left=Gaze("left_gaze_point_on_display_area", "share", "left_gaze_point_validity"),
    right=Gaze("right_gaze_point_on_display_area", "share", "right_gaze_point_validity"),
    clocks=(("system_time_stamp", 1e6), ("device_time_stamp", 1e6)),
    starts_at_first_row=True,
)
_GAZEPOINT = Export(
    "Gazepoint",
    both=Gaze("bpogx bpogy", "share", "bpogv"),
    left=Gaze("lpogx lpogy", "share", "lpogv"),
    right=Gaze("rpogx rpogy", "share", "rpogv"),
    clocks=(("time", 1),),
)
_EYELINK = Export(
    "EyeLink",
    left=Gaze("left_gaze_x left_gaze_y", "px", "left_in_blink"),
    right=Gaze("right_gaze_x right_gaze_y", "px", "right_in_blink"),
    valid_codes=("0",),
    marks=("recording_session_label", "left_in_blink", "right_in_blink", "average_in_blink"),
    clocks=(("timestamp", 1e3),),
    person="recording_session_label",
)

# The first entry that fits a table is used.
EXPORTS = (
    replace(_OPENFACE, marks=("face",), face="face"),  # of a picture
    _OPENFACE,
    # Its timestamp says when a frame was processed, and not when it was filmed.
    Export(
        "OpenFace 3",
        both=Gaze("gaze_pitch gaze_yaw", "rad"),
        marks=("action_units", "face_detection", "image_path", "video_path"),
        face="face_id",
    ),
    Export(
        "Tobii Analytics SDK",
        left=Gaze("lgazepos2dx lgazepos2dy", "share", "lvalidity"),
        right=Gaze("rgazepos2dx rgazepos2dy", "share", "rvalidity"),
        valid_codes=("0", "1"),  # from 2 up, it is not sure which eye it sees, or sees none
        clocks=(("time", 1e6),),
        starts_at_first_row=True,
    ),
    _TOBII_PRO_SDK,
    replace(
        _TOBII_PRO_SDK,
        left=Gaze(
            "left_gaze_point_on_display_area_x left_gaze_point_on_display_area_y",
            "share",
            "left_gaze_point_validity",
        ),
        right=Gaze(
            "right_gaze_point_on_display_area_x right_gaze_point_on_display_area_y",
            "share",
            "right_gaze_point_validity",
        ),
    ),
    Export(
        "Tobii Pro Lab",
        both=Gaze("gaze_point_x gaze_point_y", "px"),
        left=Gaze("gaze_point_left_x gaze_point_left_y", "px", "validity_left"),
        right=Gaze("gaze_point_right_x gaze_point_right_y", "px", "validity_right"),
        valid_codes=("valid",),
        sample_rows=("sensor", "eye tracker"),  # the others hold events, or the mouse
        # A recording timestamp without a unit in its name may be in either, so it is not used.
        clocks=(
            ("recording_timestamp_[μs]", 1e6),
            ("recording_timestamp_[ms]", 1e3),
            ("eyetracker_timestamp_[μs]", 1e6),
            ("eyetracker_timestamp", 1e6),
        ),
        person="participant_name",
        session="recording_name",
        screen=("recording_resolution_width", "recording_resolution_height"),
    ),
    _GAZEPOINT,
    replace(_GAZEPOINT, both=Gaze("fpogx fpogy", "share", "fpogv"), left=None, right=None),
    _EYELINK,
    replace(_EYELINK, both=Gaze("average_gaze_x average_gaze_y", "px"), left=None, right=None),
    Export("EyeLink", both=Gaze("current_fix_x current_fix_y", "px"), person=_EYELINK.person),
    Export(
        "SMI",
        both=Gaze("b_por_x b_por_y", "px"),
        left=Gaze("l_por_x l_por_y", "px", "l_validity"),
        right=Gaze("r_por_x r_por_y", "px", "r_validity"),
        sample_rows=("type", "smp"),  # the others hold messages
        clocks=(("time", 1e6),),
    ),
    Export(
        "SMI BeGaze",
        left=Gaze("point_of_regard_left_x point_of_regard_left_y", "px"),
        right=Gaze("point_of_regard_right_x point_of_regard_right_y", "px"),
        clocks=(("recordingtime_[ms]", 1e3),),
        person="participant",
    ),
)
