"""Run stages side by side on Ray, each as soon as those that it needs are done."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gazeline.files import write_text
from gazeline.machine import core_count
from gazeline.storage import layout
from gazeline.storage.settings import Params

# Ray reads these on import. Without the second, a local one listens on every address.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_TRAININGS = ("pretrain", "train", "train_final")
_ON_ONE_DEVICE = ("ablate", "predict", "predict_pretrained", "test_on", "leaderboard", "evaluate")


def run_on_ray(reproduce: Any, needs: Mapping[str, list[str]], params: Params) -> None:
    """`reproduce` is the task. A cluster's machines must see the workspace under the same path."""
    is_local, compute = params.parallel == "ray", params.compute
    os.environ.update(_LOCAL if is_local else {})
    from prefect_ray import RayTaskRunner  # noqa: PLC0415
    from prefect_ray.context import remote_options  # noqa: PLC0415

    uses_gpus = compute.device == "cuda"
    if uses_gpus and is_local:
        from gazeline.models.compute import lacks_gpu  # noqa: PLC0415 (torch is slow to import)

        uses_gpus = not lacks_gpu(compute)  # Ray would wait for ever for a GPU that is not there
    cores = max(core_count(), compute.threads * compute.devices)
    own = {"address": "local", "num_cpus": cores, "include_dashboard": False}
    runner = RayTaskRunner(
        None if is_local else params.parallel,
        {"logging_level": "error", **(own if is_local else {})},
    )
    environment = {"HOME": str(Path.home())} if is_local else {}
    futures: dict[str, Any] = {}
    with _quiet_home(), runner:
        os.environ.update(environment)
        for stage, earlier in needs.items():
            kind = stage.partition("@")[0]
            devices = compute.devices if kind in _TRAININGS else 1
            gpus = devices if uses_gpus and kind in _TRAININGS + _ON_ONE_DEVICE else 0
            # As a parameter, Ray itself holds the task back; `wait_for` would occupy a worker.
            after = [futures[name] for name in earlier]
            arguments = {"stage": stage, "workspace": str(Path.cwd()), "environment": environment}
            with remote_options(num_cpus=compute.threads * devices, num_gpus=gpus):
                futures[stage] = runner.submit(reproduce, arguments | {"_after": after})
        for future in futures.values():
            future.wait()
        for future in futures.values():
            future.result()


@contextmanager
def _quiet_home() -> Iterator[None]:
    """Without a cluster file in its home, Ray asks three clouds' metadata services where it is."""
    home, usual = (layout.WORK / "ray").resolve(), os.environ.get("HOME", str(Path.home()))
    write_text(home / "ray_bootstrap_config.yaml", "{}\n")
    os.environ["HOME"] = str(home)
    try:
        yield
    finally:
        os.environ["HOME"] = usual
