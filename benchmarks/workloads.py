"""The inputs and baselines of speed_table.py, which calls each in a process of its own."""
# The baseline `centre_with_polars` must not pay for the imports of the others.
# ruff: noqa: PLC0415

import itertools
from dataclasses import asdict
from pathlib import Path

import polars as pl


def write_log(path: str, rows: int, people: int) -> None:
    """Write a synthetic CSV log of two eyes at 50 Hz, with a bias for each person."""
    import numpy as np

    rng, person = np.random.default_rng(0), np.arange(rows) * people // rows
    true_deg = rng.normal([-8, 0], [5, 9], (rows, 2))
    predicted_deg = true_deg + rng.normal(0, 3, (people, 2))[person] + rng.normal(0, 2, (rows, 2))
    names = ["pitch_deg", "yaw_deg", "true_pitch_deg", "true_yaw_deg"]
    table = pl.DataFrame(np.hstack([predicted_deg, true_deg]).round(3), names).with_columns(
        person=pl.Series(person).cast(pl.String),
        eye=pl.when(pl.int_range(rows) % 2 == 0).then(pl.lit("left")).otherwise(pl.lit("right")),
        time_s=pl.int_range(rows) // 2 / 50,
    )
    table.write_csv(path)


def centre_with_polars(log: str, output: str) -> None:
    """Do the least that any refinement must: read a log, centre each person, and write it."""
    angles = pl.col("pitch_deg", "yaw_deg")
    centred = (angles - angles.mean().over("person")).name.prefix("refined_")
    pl.read_csv(log).with_columns(centred).write_csv(output)


def print_length_s(video: str) -> None:
    """Print for how many seconds a video plays."""
    import av

    with av.open(video) as source:
        stream = source.streams.video[0]
        print(float(stream.duration * stream.time_base))


def write_looped(video: str, path: str, frames: int, loops: int) -> None:
    """Write a video that shows the first `frames` of another `loops` times in a row."""
    import av

    with av.open(video) as source, av.open(path, "w") as looped:
        original = source.streams.video[0]
        stream = looped.add_stream("libx264", original.average_rate, {"preset": "ultrafast"})
        stream.cctx.width, stream.cctx.height = original.cctx.width, original.cctx.height
        clip = [frame.to_ndarray() for frame in itertools.islice(source.decode(original), frames)]
        for image in clip * loops:
            looped.mux(stream.encode(av.VideoFrame.from_ndarray(image, original.cctx.pix_fmt)))
        looped.mux(stream.encode())


def write_full_model(folder: str) -> None:
    """Save an untrained network of the preset `full`, which is as slow as a trained one."""
    import torch

    from gazeline.models.bundle import save_model
    from gazeline.models.hybrid_gaze_net import HybridGazeNet
    from gazeline.storage.card import SHIPPED, read_card
    from gazeline.storage.samples.sample import Source

    torch.manual_seed(0)
    network = HybridGazeNet(**read_card(SHIPPED)["architecture"] | {"views": 4})
    source = Source("untrained", False, "nobody", "MIT")
    facts = {"training_data": asdict(source), "more_training_data": [], "refinement": None}
    save_model(network, Path(folder), facts)
