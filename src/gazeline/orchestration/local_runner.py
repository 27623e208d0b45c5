"""Run stages side by side on this machine, each as soon as it is ready and there is room for it.

Each stage is a process. The thread of its Prefect task only does DVC's bookkeeping, and waits.
"""

import signal
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from gazeline.machine import core_count, memory_bytes
from gazeline.orchestration import prefect_server  # noqa: F401 (it makes Prefect's settings)
from gazeline.orchestration.demands import Room
from gazeline.orchestration.dvc_stages import Pipeline
from gazeline.progress import SIDE_BY_SIDE
from gazeline.storage.config.settings import Compute

# isort: split
from prefect.futures import PrefectFuture, as_completed, wait
from prefect.task_runners import ThreadPoolTaskRunner

_START_S = 0.5  # after which a stage's process ends quietly on Ctrl-C

type _Running = dict[PrefectFuture[None], str]


def run_locally(
    stage_task: Any, pipeline: Pipeline, compute: Compute, retry_delays_s: Sequence[float]
) -> None:
    """Run the Prefect task `stage_task` for each stage. The first to fail interrupts the rest."""
    room = Room(core_count(), memory_bytes(), compute)
    stopping = threading.Event()
    task = _with_stoppable_delays(stage_task, retry_delays_s, stopping)
    arguments = {
        "workspace": str(Path.cwd()),
        "environment": {SIDE_BY_SIDE: "1"},
        "reproduce_stage": pipeline.reproduce,
    }
    waiting = {stage: set(needs) for stage, needs in pipeline.graph.items()}
    running: _Running = {}
    done: set[str] = set()
    with ThreadPoolTaskRunner[Any](max_workers=room.cores) as runner:
        try:
            while waiting or running:
                ready = [stage for stage, needs in waiting.items() if needs <= done]
                for stage in room.admit(ready, running.values()):
                    running[runner.submit(task, {"stage": stage, **arguments})] = stage
                    del waiting[stage]
                finished = next(as_completed(list(running)))
                finished.result()
                done.add(running.pop(finished))
        except KeyboardInterrupt:
            stopping.set()
            # Ctrl-C has reached these too, and a second one would cut their clean-up short.
            _interrupt(running, spared=_processes_of(running.values()))
            for future in running:
                future.result()  # so that the flow fails with its stage, as a serial one does
            raise
        except BaseException:
            stopping.set()
            _interrupt(running, spared=set())
            raise


def _with_stoppable_delays(task: Any, delays_s: Sequence[float], stopping: threading.Event) -> Any:
    """Wait before a retry here, since nothing could wake a thread from Prefect's own sleep."""

    def is_retried(_task: object, run: Any, state: object) -> bool:
        is_worth_it = task.retry_condition_fn(_task, run, state)
        return is_worth_it and not stopping.wait(delays_s[run.run_count - 1])

    return task.with_options(retries=len(delays_s), retry_condition_fn=is_retried)


def _interrupt(running: _Running, spared: set[psutil.Process]) -> None:
    """Give Ctrl-C once to each stage, even one that is still about to start, until all end."""
    while True:
        processes = _processes_of(running.values()) - spared
        if not wait(list(running), _START_S).not_done:
            return
        for process in processes:
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    each.send_signal(signal.SIGINT)
        spared = spared | processes


def _processes_of(stages: Collection[str]) -> set[psutil.Process]:
    processes = set()
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.environ().get("DVC_STAGE") in stages:
                processes.add(child)
    return processes
