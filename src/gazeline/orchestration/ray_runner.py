"""Run stages side by side on Ray, each as soon as those that it needs are done."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gazeline.files import write_text
from gazeline.machine import core_count
from gazeline.orchestration import demands
from gazeline.progress import SIDE_BY_SIDE
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params


def run_on_ray(stage_task: Any, graph: Mapping[str, list[str]], params: Params) -> None:
    """Submit the Prefect task `stage_task` for each stage of `graph`, and wait for them all.

    A cluster's machines must all see the workspace under the same path.
    """
    is_local, compute = params.parallel == "ray", params.compute
    environment = {SIDE_BY_SIDE: "1"}
    options: dict[str, object] = {"logging_level": "error"}
    if is_local:
        # Ray reads this on import. Without it, a local Ray listens on every address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        cores = max(core_count(), compute.threads * compute.devices)
        options |= {"address": "local", "num_cpus": cores, "include_dashboard": False}
        environment["HOME"] = str(Path.home())  # the stages get the real one back
    from prefect_ray import RayTaskRunner  # noqa: PLC0415
    from prefect_ray.context import remote_options  # noqa: PLC0415

    has_gpus = _has_gpus(params)
    futures: dict[str, Any] = {}
    with (
        _home_without_probes(),
        RayTaskRunner(None if is_local else params.parallel, options) as ray,
    ):
        os.environ.update(environment)
        for stage, needs in graph.items():
            gpus = demands.devices_of(stage, compute) if has_gpus else 0
            arguments = {
                "stage": stage,
                "workspace": str(Path.cwd()),
                "environment": environment,
                # Ray itself holds back a task with futures as arguments. Prefect's `wait_for`
                # would occupy a worker while it waits.
                "_after": [futures[name] for name in needs],
            }
            with remote_options(num_cpus=demands.cores_of(stage, compute), num_gpus=gpus):
                futures[stage] = ray.submit(stage_task, arguments)
        for future in futures.values():
            future.wait()
        for future in futures.values():
            future.result()


def _has_gpus(params: Params) -> bool:
    """Tell whether to ask Ray for GPUs. It would wait for ever for one that is not there."""
    if params.compute.device != "cuda":
        return False
    if params.parallel != "ray":
        return True  # a cluster's GPUs are on its workers
    from gazeline.models.compute import lacks_gpu  # noqa: PLC0415 (torch is slow to import)

    return not lacks_gpu(params.compute)


@contextmanager
def _home_without_probes() -> Iterator[None]:
    """Give Ray a home with a cluster file, or it asks three clouds' metadata services for one."""
    home = (layout.WORK / "ray").resolve()
    real_home = os.environ.get("HOME", str(Path.home()))
    write_text(home / "ray_bootstrap_config.yaml", "{}\n")
    os.environ["HOME"] = str(home)
    try:
        yield
    finally:
        os.environ["HOME"] = real_home
