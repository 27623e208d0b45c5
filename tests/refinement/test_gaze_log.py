import polars as pl
from support import gaze_log

from gazeline.refinement.gaze_log import in_time_order


def test_frames_without_times_are_shuffled_alike_in_a_fold_and_in_the_whole():
    table = gaze_log(3, 50).with_columns(time_s=None)
    alone = in_time_order(table.filter(person="p1"))
    assert alone.equals(in_time_order(table).filter(person="p1"))
    assert abs(alone.select(pl.corr(pl.col("image").cast(int), pl.int_range(100))).item()) < 0.5
    assert alone["image"][::2].equals(alone["image"][1::2])
