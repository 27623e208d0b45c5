from fractions import Fraction

import av
import numpy as np
import pytest
from footage import write_video
from numpy.testing import assert_allclose

from gazeline.errors import GazelineError
from gazeline.media.video import every_nth_frame, video_frames

UPRIGHT = np.zeros((96, 64, 3), np.uint8)
UPRIGHT[:32, :32, 0] = UPRIGHT[64:, :, 2] = 255


def frames_of(path):
    return list(video_frames(path))


def assert_upright(image):
    assert image.shape == UPRIGHT.shape
    assert np.abs(image.astype(int) - UPRIGHT).mean() < 8


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("anticlockwise_deg", [0, 90, 180, -90])
def test_a_phone_s_video_is_turned_as_players_turn_it(tmp_path, anticlockwise_deg, flipped):
    stored = np.rot90(UPRIGHT[:, ::-1] if flipped else UPRIGHT, -anticlockwise_deg // 90)
    path = write_video(
        tmp_path / "phone.MOV",
        [stored] * 2,
        prepare=lambda stream: stream.set_display_rotation(anticlockwise_deg, hflip=flipped),
    )
    assert_upright(frames_of(path)[1].image)


def test_narrow_pixels_are_made_square(tmp_path):
    path = write_video(
        tmp_path / "tape.mp4",
        [UPRIGHT[:, ::2]],
        prepare=lambda stream: setattr(stream.cctx, "sample_aspect_ratio", Fraction(2)),
    )
    assert_upright(frames_of(path)[0].image)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_variable_frame_rate_keeps_its_times(tmp_path, rng, name):
    times_s = np.round(np.cumsum([0, *rng.choice([0.016, 0.033, 0.25, 1.5], 20)]), 3)
    frames = frames_of(write_video(tmp_path / name, [UPRIGHT] * 21, times_s))
    assert_allclose([frame.time_s for frame in frames], times_s, atol=1e-3)


def test_avi_s_frames_are_in_order_of_time(tmp_path):
    images = [np.roll(UPRIGHT, at, 0) for at in range(20)]
    frames = frames_of(write_video(tmp_path / "a.avi", images))
    assert_allclose([frame.time_s for frame in frames], np.arange(20) / 25)


def test_a_title_that_is_not_utf_8_is_no_damage(tmp_path):
    def add_titles(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "Rene"

    path = write_video(tmp_path / "a.avi", [UPRIGHT] * 5, prepare=add_titles)
    assert path.read_bytes().count(b"Rene") == 2
    path.write_bytes(path.read_bytes().replace(b"Rene", "René".encode("latin-1")))
    assert len(frames_of(path)) == 5


def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path):
    def add_sound(stream):
        sound = stream.container.add_stream("pcm_s16le", rate=8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24000), np.int16), layout="mono")
        silence.sample_rate, silence.pts = 8000, 0
        stream.container.mux(sound.encode(silence))

    assert len(frames_of(write_video(tmp_path / "a.mkv", [UPRIGHT] * 5, prepare=add_sound))) == 5


@pytest.mark.parametrize("kept_share", [0.4, 0.9])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mjpeg")]
)
def test_a_cut_video_gives_its_frames_and_then_says_where_it_broke(
    tmp_path, rng, name, codec, kept_share
):
    images = rng.integers(0, 256, (60, 48, 64, 3), np.uint8)
    options = {"movflags": "faststart"} if name == "a.mp4" else None
    path = write_video(tmp_path / name, images, codec=codec, options=options)
    assert len(frames_of(path)) == 60
    path.write_bytes(path.read_bytes()[: int(kept_share * path.stat().st_size)])
    frames = []
    with pytest.raises(GazelineError, match="cut short") as error:
        frames.extend(video_frames(path))
    frames = [frame for frame in frames if frame.image is not None]
    # The frames' sizes, and so the number that are left, depend on the encoder's threads.
    with av.open(str(path)) as video:
        packets = [packet for packet in video.demux() if packet.size]
    assert 10 < len(packets) - 2 <= len(frames) <= len(packets) < 60
    assert f"after frame {len(frames) - 1}, at {frames[-1].time_s:.2f} s" in str(error.value)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
def test_reading_goes_on_after_a_damaged_frame(tmp_path, rng, name, codec):
    images = rng.integers(0, 256, (40, 48, 64, 3), np.uint8)
    path = write_video(
        tmp_path / name, images, codec=codec, prepare=lambda x: setattr(x.cctx, "gop_size", 10)
    )
    whole = frames_of(path)
    with av.open(path) as video:
        packet = bytes(list(video.demux())[12])
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    frames = []
    with pytest.raises(GazelineError, match=r"damaged or cut short after frame 1\d"):
        frames.extend(video_frames(path))
    assert "damaged frame" in {frame.problem for frame in frames}
    for frame, expected in zip(frames[-15:], whole[-15:], strict=True):
        assert frame.time_s == expected.time_s
        assert (frame.image == expected.image).all()


def test_what_is_no_video_gets_one_message(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", [UPRIGHT] * 30).read_bytes()
    contents = {
        "empty.mp4": b"",
        "notes.mp4": b"person,x_px\n" * 500,
        "no_index.mp4": whole[: len(whole) // 2],
        "list.ffconcat": b"ffconcat version 1.0\nfile whole.mp4\n",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(GazelineError, match=f"{name} is no video or picture"):
            frames_of(tmp_path / name)


def test_a_datasets_clip_gives_every_nth_frame_and_must_match_its_labels(tmp_path):
    images = [np.full((48, 64, 3), 20 * number, np.uint8) for number in range(10)]
    path = write_video(tmp_path / "clip.mp4", images)
    kept = list(every_nth_frame(path, step=3, expected_frames=10))
    assert_allclose([image.mean() for image in kept], [0, 60, 120, 180], atol=4)
    for expected_frames in (9, 11):
        with pytest.raises(GazelineError, match=f"10 frames, and its labels {expected_frames}"):
            list(every_nth_frame(path, 3, expected_frames))
