import errno
import http.client
import json
import os
import socket
from urllib.parse import urlsplit

import cv2
import pytest
from drawn_face import DrawnFaceFinder, draw_heads
from footage import write_video
from support import command

from gazeline.errors import GazelineError
from gazeline.media.recordings import find_recordings
from gazeline.recorder import saving
from gazeline.recorder.record import record
from gazeline.recorder.server import MAX_RECORDING_BYTES, Plan, RecordingServer

PLAN = Plan("ann", [(0.1, 0.1), (0.9, 0.9)], 2, screen_mm=(530, 298))
TARGETS = b"time_s,x_px,y_px,screen_width_px,screen_height_px\n" + b"".join(
    b"%d,%d,50,1920,1080\n" % (number, 100 * number) for number in range(4)
)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "video.webm"
    return write_video(path, [draw_heads(size_px=(64, 48))] * 3, codec="libvpx").read_bytes()


@pytest.fixture
def upload(video):
    return TARGETS + b"\0" + video


def ask(address, name, body=None, **changes):
    """Send what the page would, with some headers changed or left out. Return the answer."""
    parts = urlsplit(address)
    headers = {"Host": parts.netloc, "Origin": f"http://{parts.netloc}"}
    if body is not None:
        headers["Content-Length"] = len(body)
    headers |= {name.replace("_", "-"): value for name, value in changes.items()}
    connection = http.client.HTTPConnection(parts.netloc)
    connection.putrequest("GET" if body is None else "POST", parts.path + name, skip_host=True)
    for header, value in headers.items():
        if value is not None:
            connection.putheader(header, value)
    connection.endheaders(body)
    connection.sock.shutdown(socket.SHUT_WR)
    with connection.getresponse() as response:
        content = response.read()
        if "json" in response.headers["Content-Type"]:
            content = json.loads(content)
        return response.status, content


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_record_returns_once_its_page_has_uploaded(tmp_path, monkeypatch, upload, video):
    plans = []

    def browser(address):
        plans.append(ask(address, "plan")[1])
        ask(address, "recording", upload)

    monkeypatch.setattr("webbrowser.open", browser)
    path = record("ann", tmp_path / "study", session="day 1", face_model=DrawnFaceFinder())
    (found,) = find_recordings(tmp_path / "study")
    assert (found.name, found.video) == ("ann/day 1", path)
    assert (path.read_bytes(), found.targets.read_bytes()) == (video, TARGETS)
    assert len({tuple(point) for point in plans[0]["targets"]}) == 15


def test_ctrl_c_says_that_nothing_was_saved(tmp_path, monkeypatch, capsys):
    def interrupt(server):
        raise KeyboardInterrupt

    monkeypatch.setattr(RecordingServer, "handle_request", interrupt)
    with pytest.raises(KeyboardInterrupt):
        record("ann", tmp_path, open_browser=False, face_model=DrawnFaceFinder())
    assert capsys.readouterr().err.endswith("Nothing was saved.\n")
    assert list(tmp_path.iterdir()) == []


def test_only_the_page_is_answered(serve):
    server = serve(PLAN)
    assert server.server_address[0] == "127.0.0.1"
    assert b"<video" in ask(server.address, "")[1]
    assert ask(server.address, "../server.py")[0] == 404
    # The body is empty, so that each refusal is read whole. If it were let in, it would get 413.
    assert ask(server.address, "recording", b"")[0] == 413
    for address in (f"http://{server.host}/", f"http://{server.host}/{server.token[:-1]}/"):
        assert ask(address, "plan")[0] == ask(address, "recording", b"")[0] == 403
    for host in (None, f"other.invalid:{server.server_address[1]}"):
        assert ask(server.address, "plan", Host=host)[0] == 403
        assert ask(server.address, "recording", b"", Host=host)[0] == 403
    for origin in (None, "null", "http://127.0.0.1", "http://other.invalid"):
        assert ask(server.address, "recording", b"", Origin=origin)[0] == 403


def test_an_upload_that_is_too_large_cut_short_or_unreadable_leaves_nothing(
    serve, tmp_path, upload, video
):
    address = serve(PLAN).address
    status, answer = ask(address, "recording", b"", Content_Length=MAX_RECORDING_BYTES + 1)
    assert (status, "up to 1024 MiB" in answer) == (413, True)
    cut_short = ask(address, "recording", upload, Content_Length=len(upload) + 1)
    assert cut_short == (400, "The upload broke off.")
    assert "is no video" in ask(address, "recording", TARGETS + b"\0text")[1]
    assert "time_s" in ask(address, "recording", b"a,b\n1,2\0" + video)[1]
    assert files_in(tmp_path) == []


def test_a_full_disk_is_reported_and_the_upload_can_be_tried_again(
    serve, tmp_path, monkeypatch, upload, capsys
):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    server = serve(PLAN)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        assert ask(server.address, "recording", upload) == (507, "No space left on device.")
    assert (server.saved, files_in(tmp_path)) == (None, [])
    assert "The recording was not saved" in capsys.readouterr().err
    assert ask(server.address, "recording", upload) == (200, str(tmp_path / "ann/monday.webm"))


@pytest.mark.parametrize("taken", ["monday.webm", "Monday.MP4", "monday.targets.xlsx"])
def test_no_recording_is_overwritten_or_given_a_twin(tmp_path, video, taken):
    (tmp_path / taken).write_text("earlier")
    names = [saving.save_recording(tmp_path / "monday.webm", video, TARGETS).name for _ in range(2)]
    assert names == ["monday-2.webm", "monday-3.webm"]
    assert ((tmp_path / taken).read_text(), len(files_in(tmp_path))) == ("earlier", 5)


def test_a_name_that_is_taken_at_the_last_moment_is_left_alone(tmp_path, video, monkeypatch):
    monkeypatch.setattr(saving, "_is_taken", lambda path: False)
    (tmp_path / "monday.webm").write_text("earlier")
    saving.save_recording(tmp_path / "monday.webm", video, TARGETS)
    assert files_in(tmp_path) == ["monday-2.targets.csv", "monday-2.webm", "monday.webm"]
    assert (tmp_path / "monday.webm").read_text() == "earlier"


@pytest.mark.parametrize(
    ("heads", "problem"),
    [([(320, 180, 150)], None), ([], "No face"), ([(320, 180, 60)], "Come closer")],
)
def test_the_page_is_told_whether_the_face_is_in_view(serve, heads, problem):
    _, jpeg = cv2.imencode(".jpg", draw_heads(*heads)[..., ::-1])
    status, answer = ask(serve(PLAN).address, "face", jpeg.tobytes())
    assert status == 200
    assert answer is None if problem is None else problem in answer


def test_a_screen_that_cannot_have_the_given_millimetres_is_refused(serve):
    address = serve(PLAN).address
    assert ask(address, "screen", b"[1920, 1080]") == (200, None)
    assert "No screen of 1080×1920 pixels is 530×298" in ask(address, "screen", b"[1080, 1920]")[1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"person": "../ann"}, "so no file can have it"),
        ({"person": ".."}, "so no file can have it"),
        ({"session": "/tmp/ann"}, "so no file can have it"),
        ({"grid": (1, 9)}, "from 2 to 20"),
        ({"target_s": 0.1}, "0.5 s or more"),
        ({"target_s": 100}, "600 s at most"),
    ],
)
def test_what_cannot_be_recorded_is_refused_before_anything_is_made(tmp_path, changes, message):
    with pytest.raises(GazelineError, match=message):
        record(**{"person": "ann"} | changes, folder=tmp_path / "study", open_browser=False)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_cannot_take_the_recording_is_refused_at_the_start(tmp_path):
    (tmp_path / "ann").touch()
    with pytest.raises(GazelineError, match="Nothing can be saved in"):
        record("ann", tmp_path, open_browser=False)
    too_large = saving.prepared_folder(tmp_path / "bob/monday.webm", 10**18)
    with pytest.raises(GazelineError, match="MB is free"), too_large:
        pass
    assert not (tmp_path / "bob").exists()


def test_recording_needs_none_of_the_training_packages(tmp_path):
    script = "import sys, gazeline.recorder.record; print(*sys.modules)"
    loaded = set(command(tmp_path, "python", "-c", script).stdout.split())
    assert not loaded & {"dvc", "mlflow", "prefect", "torch"}
