import polars as pl
import pytest
from numpy.testing import assert_array_equal
from support import gaze_log

from gazeline.refinement.gaze_log import GazeLog, in_time_order
from gazeline.storage.tables.columns import ANGLES


def test_frames_without_times_are_shuffled_alike_in_a_fold_and_in_the_whole():
    table = gaze_log(3, 50).with_columns(time_s=None)
    alone = in_time_order(table.filter(person="p1"))
    assert alone.equals(in_time_order(table).filter(person="p1"))
    assert abs(alone.select(pl.corr(pl.col("image").cast(int), pl.int_range(100))).item()) < 0.5
    assert alone["image"][::2].equals(alone["image"][1::2])


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5, 6], [0, 2, 4, 6, 1, 3, 5]])
def test_a_frame_has_each_eye_once_wherever_its_rows_are_and_though_times_repeat(order):
    table = pl.DataFrame(
        {
            "eye": ["left", "right"] * 3 + ["left"],
            "time_s": [0.0, 0, 1, 1, 0, 0, None],
            "wanted": [0, 0, 1, 1, 2, 2, 3],
        }
    ).with_columns(person=pl.lit("ann"), pitch_deg=0.0, yaw_deg=0.0)[order]
    frames = GazeLog(table, ANGLES, None, by_screen=False).samples.frame
    wanted = table["wanted"].to_numpy()
    assert_array_equal(frames[:, None] == frames, wanted[:, None] == wanted)
