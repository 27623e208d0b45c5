"""One training, with its curve shown in MLflow as it grows."""

import os
import subprocess
import sys

from gazeline.errors import ReportedError
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.tracking.live import live_curve
from gazeline.training.distributed import process_group
from gazeline.training.jobs import train


def run(params: Params, training: str) -> None:
    if params.compute.devices > 1 and "WORLD_SIZE" not in os.environ:
        _run_again_on(params.compute.devices)
        return
    with process_group(params.compute), live_curve(layout.training_label(training)) as report:
        # Publishing deletes it: until DVC has filed this stage, a crash would lose the training.
        train(training, params, report, keep_checkpoint=True)


def _run_again_on(devices: int) -> None:
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={devices}"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", **os.environ}
    if subprocess.run([*torchrun, *local, *sys.argv], env=environment, check=False).returncode:
        raise ReportedError("torchrun failed. The cause is on standard error.")
