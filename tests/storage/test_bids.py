import gzip

import pytest

from gazeline.errors import GazelineError
from gazeline.files import write_json
from gazeline.storage.tables.logs import read_logs

SIDECAR = {
    "Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"],
    "SamplingFrequency": 500,
    "timestamp": {"Units": "ms"},
    "x_coordinate": {"Units": "pixel"},
}


def recording(folder, name, sidecar):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}_physio.tsv.gz"
    path.write_bytes(gzip.compress(b"1000\t10.5\t20\t900\n1002\tn/a\tn/a\t0\n"))
    if sidecar is not None:
        write_json(folder / f"{name}_physio.json", sidecar)
    return path


def test_a_dataset_gives_people_sessions_eyes_and_screens_from_inherited_sidecars(tmp_path):
    write_json(tmp_path / "dataset_description.json", {})
    write_json(tmp_path / "task-view_physio.json", SIDECAR | {"RecordedEye": "right"})
    write_json(tmp_path / "task-other_physio.json", {"Columns": ["cardiac"]})
    screen = {"ScreenResolution": [800, 600], "ScreenOrigin": ["top", "left"]}
    write_json(tmp_path / "task-view_events.json", {"StimulusPresentation": screen})
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-01\t30\n")
    first, second = tmp_path / "sub-01/ses-a/beh", tmp_path / "sub-02/beh"
    recording(first, "sub-01_ses-a_task-view_recording-eye1", {"RecordedEye": "Left"})
    recording(first, "sub-01_ses-a_task-view_recording-eye2", None)
    recording(second, "sub-02_task-view_recording-eye1", {"RecordedEye": "cyclopean"})
    recording(second, "sub-02_task-view_recording-cardiac", {"Columns": ["cardiac"]})

    table = read_logs([tmp_path])
    assert table.select("person", "session", "eye").unique(maintain_order=True).rows() == [
        ("sub-01", "ses-a_task-view", "left"),
        ("sub-01", "ses-a_task-view", "right"),
        ("sub-02", "task-view", None),
    ]
    found = table.select("time_s", "x_px", "y_px", "screen_width_px", "screen_height_px").rows()
    assert found == [(1, 10.5, 20, 800, 600), (1.002, None, None, 800, 600)] * 3
    assert len(read_logs([tmp_path / "sub-01"])) == 4


def test_time_comes_from_the_frequency_if_timestamps_have_no_unit(tmp_path):
    path = recording(tmp_path, "sub-01_recording-eye1", SIDECAR | {"timestamp": {}})
    assert read_logs([path])["time_s"].to_list() == [0, 0.002]


@pytest.mark.parametrize(
    ("sidecar", "message"),
    [
        (None, "Put sub-01_recording-eye1_physio.json beside it"),
        ([1], "is not a whole JSON object"),
        ({"Columns": ["timestamp", "x_coordinate"]}, "more cells than"),
        (SIDECAR | {"x_coordinate": {"Units": "deg"}}, "the unit deg, and not pixels"),
        (SIDECAR | {"SampleCoordinateSystem": "eye-in-head"}, "the system eye-in-head"),
    ],
)
def test_a_sidecar_that_does_not_fit_is_named(tmp_path, sidecar, message):
    with pytest.raises(GazelineError, match=message):
        read_logs([recording(tmp_path, "sub-01_recording-eye1", sidecar)])


def test_other_units_are_read_when_the_user_names_them(tmp_path):
    path = recording(tmp_path, "sub-01", SIDECAR | {"x_coordinate": {"Units": "deg"}})
    table = read_logs([path], {"yaw_deg": "x_coordinate", "pitch_deg": "y_coordinate"})
    assert table.select("pitch_deg", "yaw_deg").row(0) == (20, 10.5)
    assert "x_px" not in table.columns
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(GazelineError, match="not a whole gzip file"):
        read_logs([path])
