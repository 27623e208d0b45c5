"""Time the renderer, and gazeline's training beside a plain loop over the same ResNet-18."""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from plain_loop import PlainLoop

from gazeline.machine import core_count
from gazeline.models import compute
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.storage.config.settings import Params
from gazeline.storage.params import load_params
from gazeline.storage.samples.shards import write_store
from gazeline.storage.samples.store import Store
from gazeline.synthesis import labelled
from gazeline.training.data import Eyes, HybridBatches
from gazeline.training.loop import Recipe, initial_state, train_epoch

_PLAIN = "plain loop, fp32"


def images_per_s(folder: Path, params: Params, width: int, *, plain: bool) -> float:
    """Return the images trained on in a second, over one epoch that follows one of warm-up."""
    store, settings = Store(folder), params.train
    network = HybridGazeNet(
        params.model.name, width, params.model.decoder_width, params.model.views
    )
    recipe = Recipe(settings, params.loss, params.augment, params.compute, 0, settings.epochs)
    if plain:
        images = len(store)
        epoch = PlainLoop(network, store, recipe).epoch
    else:
        # Some of the rendered eyes stand in for real ones, so that mixup is timed too.
        rows = np.split(np.arange(len(store)), [round(len(store) * settings.synthetic_share)])
        synthetic, real = (Eyes(store, part) for part in rows)
        batches = HybridBatches(synthetic, real, settings.batch_size, settings.synthetic_share)
        images = len(real.rows) + len(batches) * batches.synthetic_count
        epoch = partial(train_epoch, initial_state(network, batches, recipe), batches, recipe, 0)
    epoch()
    started_s = time.perf_counter()
    epoch()
    return images / (time.perf_counter() - started_s)


def main() -> None:
    """Time each loop in turn, and print its speed beside the plain loop's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--params", type=Path, default=Path(__file__).parents[1] / "params.yaml")
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    params = load_params(arguments.params)
    params = replace(params, train=replace(params.train, batch_size=arguments.batch_size))
    params = replace(params, compute=replace(params.compute, threads=core_count()))
    loops = {_PLAIN: params}
    for precision in dict.fromkeys(["fp32", compute.precision(params.compute)]):
        settings = replace(params.compute, precision=precision)
        loops[f"gazeline, {precision}"] = replace(params, compute=settings)

    rates: dict[str, list[float]] = {name: [] for name in loops}
    # Each timing has a new process, since gazeline's set-up tunes the allocator for good.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, pool:
        eyes = replace(params.synthesize, count=arguments.steps * params.train.batch_size)
        started_s = time.perf_counter()
        write_store(Path(scratch), labelled.SOURCE, labelled.render_eyes(eyes, params.seed))
        print(f"renderer: {eyes.count / (time.perf_counter() - started_s):.0f} eyes/s")
        for _ in range(arguments.rounds):  # in turns, so that a busy moment slows all alike
            for name, settings in loops.items():
                timing = pool.submit(
                    images_per_s, Path(scratch), settings, arguments.width, plain=name == _PLAIN
                )
                rates[name].append(timing.result())

    for name, values in rates.items():
        rate = statistics.median(values)
        ratio = rate / statistics.median(rates[_PLAIN])
        print(f"{name}: {rate:.0f} images/s ({min(values):.0f} to {max(values):.0f}), {ratio:.2f}×")


if __name__ == "__main__":
    main()
