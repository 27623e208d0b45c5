"""The recording page in headless Chromium, with a file as its camera."""

import errno
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
from drawn_face import draw_heads

from gazeline.media.recordings import targets_path
from gazeline.media.targets import read_targets
from gazeline.media.video import video_frames
from gazeline.recorder.server import Plan

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

NAME = "<img src=x onerror=alert(1)> & co"  # which `record` would refuse
PLAN = Plan(NAME, [(0.1, 0.1), (0.9, 0.9), (0.9, 0.1), (0.5, 0.5), (0.1, 0.9)], 0.8, (520, 292))
RATE_HZ = 30
CAMERA_PX = (256, 144)
CAMERA_FRAMES = 1024  # after which the file starts again
PATIENCE_MS = 120_000
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def open_page():
    """Return a function that opens an address in a new Chromium, with more of its options."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on the PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright, ExitStack() as browsers:

        def open_address(address, *options):
            browser = playwright.chromium.launch(
                executable_path=chromium, args=[*OFFLINE, *options], timeout=PATIENCE_MS
            )
            browsers.callback(browser.close)
            page = browser.new_page(viewport={"width": 640, "height": 360}, device_scale_factor=1.5)
            page.set_default_timeout(PATIENCE_MS)
            page.add_init_script(path=Path(__file__).with_name("witness.js"))
            page.goto(address)
            return page

        yield open_address


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """Return Chromium's options for a camera that sees one face, below each frame's number."""
    path = tmp_path_factory.mktemp("camera") / "camera.y4m"
    width_px, height_px = CAMERA_PX
    face = draw_heads((128, 80, 110), size_px=CAMERA_PX)
    planes = cv2.cvtColor(face, cv2.COLOR_RGB2YUV_I420)
    with path.open("wb") as file:
        file.write(b"YUV4MPEG2 W%d H%d F%d:1 Ip C420jpeg\n" % (width_px, height_px, RATE_HZ))
        for number in range(CAMERA_FRAMES):
            bits = number >> np.arange(16) & 1
            planes[:16] = np.repeat(np.where(bits, 235, 16), width_px // 16)
            file.write(b"FRAME\n" + planes.tobytes())
    return [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={path}",
    ]


def frame_number(image):
    blocks = image[:16].reshape(16, 16, -1).mean(axis=(0, 2))
    return int((blocks > 128) @ 2 ** np.arange(16))


def go_on_until(page, wanted):
    """Wait for a message. A busy machine may starve the camera, and so pause the page."""
    message = page.get_by_text(re.compile(f"{wanted}|the camera gave no pictures"))
    while wanted not in message.text_content():
        page.get_by_role("button", name="Continue").click()


def video_zeros_ms(video, witnessed, guess_ms):
    """Return, from each frame, the moment on the page's clock at which the video's time is 0.

    `guess_ms` is that moment to within seconds, and tells the repeats of the camera's file apart.
    """
    saved = [(frame_number(frame.image), frame.time_s) for frame in video_frames(video)]
    seen = pl.DataFrame(witnessed, infer_schema_length=None)
    # Load can only delay a frame's arrival, so the promptest one ties the two clocks together.
    offset_ms = (seen["arrivedMs"] - seen["takenMs"]).min()
    pairs = pl.DataFrame(saved, ["number", "time_s"], orient="row").join(seen, "number")
    zeros_ms = (offset_ms + pairs["takenMs"] - 1000 * pairs["time_s"]).to_numpy()
    return zeros_ms[abs(zeros_ms - guess_ms) < 1000 * CAMERA_FRAMES / RATE_HZ / 2]


def last_dot_at(point_px, dots):
    return [dot for dot in dots if np.allclose(dot["centrePx"], point_px, atol=1)][-1]


def test_the_video_and_the_targets_are_on_one_clock_through_a_pause_and_a_full_disk(
    open_page, serve, camera, monkeypatch
):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    server = serve(PLAN)
    page = open_page(server.address, *camera)
    page.get_by_text("Your face is in view").wait_for()
    assert page.get_by_role("heading").text_content() == f"Gaze recording: {NAME}"

    # The second dot is interrupted from inside the page, since this process may be delayed.
    page.evaluate(
        """() => new MutationObserver((_, observer) => {
            if (dot.offsetLeft < innerWidth / 2) return;
            observer.disconnect();
            document.exitFullscreen();
        }).observe(dot, { attributeFilter: ["style"] })"""
    )
    page.get_by_role("button", name="Start").click()
    go_on_until(page, "full screen was left")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        page.get_by_role("button", name="Continue").click()
        go_on_until(page, "not saved. No space left on device")
    with page.expect_download() as download:
        page.get_by_text("Download the video").click()
    page.get_by_role("button", name="Try again").click()
    page.get_by_text(re.compile("Saved as .*monday.webm")).wait_for()
    assert download.value.path().read_bytes() == server.saved.read_bytes()

    table = read_targets(targets_path(server.saved))
    assert (table.screen_px, table.screen_mm) == ((960, 540), (520, 292))
    points_px = np.multiply(PLAN.targets, table.screen_px)
    assert np.array_equal([target.point_px for target in table.targets], points_px.round())

    witness = page.evaluate("witness")
    dots = [last_dot_at(target.point_px, witness["dots"]) for target in table.targets]
    guess_ms = dots[0]["movedMs"] - 1000 * table.targets[0].start_s
    zeros_ms = video_zeros_ms(server.saved, witness["frames"], guess_ms)
    assert len(zeros_ms) >= 3
    tolerance_ms = 2 * 1000 / RATE_HZ
    for target, dot in zip(table.targets, dots, strict=True):
        starts_ms = zeros_ms + 1000 * target.start_s
        assert dot["movedMs"] - tolerance_ms < starts_ms.min()
        assert starts_ms.max() < dot["shownMs"] + tolerance_ms


def test_leaving_the_tab_pauses_and_losing_the_camera_starts_again(open_page, serve, camera):
    server = serve(PLAN)
    page = open_page(server.address, *camera)
    # A headless page is never hidden, so it is told that it is, once it fills the screen.
    page.evaluate(
        """() => addEventListener("fullscreenchange", async () => {
            await new Promise(requestAnimationFrame);
            await new Promise(requestAnimationFrame);
            Object.defineProperty(document, "hidden", { value: true, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
            delete document.hidden;
        }, { once: true })"""
    )
    page.get_by_role("button", name="Start").click()
    page.get_by_text("Paused, because the page was hidden").wait_for()

    page.evaluate("preview.srcObject.getTracks()[0].dispatchEvent(new Event('ended'))")
    page.get_by_text("The camera was disconnected").wait_for()
    page.get_by_role("button", name="Try again").click()
    page.get_by_text("Your face is in view").wait_for()
    assert page.get_by_role("button", name="Start").is_enabled()
    assert server.saved is None


@pytest.mark.parametrize(
    ("options", "explanation"),
    [
        (["--use-fake-device-for-media-stream", "--deny-permission-prompts"], "camera was refused"),
        (["--use-fake-device-for-media-stream=device-count=0"], "No camera was found"),
    ],
)
def test_a_refused_or_missing_camera_is_explained(open_page, serve, options, explanation):
    page = open_page(serve(PLAN).address, *options)
    page.get_by_role("button", name="Try again").wait_for()
    assert explanation in page.get_by_role("alert").text_content()
    assert page.get_by_role("button", name="Start").is_disabled()
