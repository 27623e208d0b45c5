"""Work on a long gaze table in parts, which saves memory and uses several cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from gazeline.machine import core_count

_PART_ROWS = 50_000  # with far fewer, the fixed cost of each query would count
_MAX_THREADS = 4  # each holds one part's intermediate columns


def map_parts[Result](work: Callable[[pl.DataFrame], Result], table: pl.DataFrame) -> list[Result]:
    """Return the result of `work` for each part of a table.

    A part has all the rows of some people, with each person's in their order. The parts follow the
    order of the people's names.
    """
    if len(table) <= _PART_ROWS:
        return [work(table)]
    people = table.select("person").with_row_index("rows").group_by("person").agg("rows")
    sizes = pl.col("rows").list.len()
    people = people.sort("person").with_columns(part=(sizes.cum_sum() - sizes) // _PART_ROWS)

    def work_on(part: pl.DataFrame) -> Result:
        return work(table[pl.concat(part["rows"])])

    with ThreadPoolExecutor(min(core_count(), _MAX_THREADS)) as threads:
        return list(threads.map(work_on, people.partition_by("part")))
