"""Run one training, and show its curve in MLflow as it grows."""

import os
import platform
import subprocess
import sys
import tempfile

from gazeline.errors import ReportedError
from gazeline.models.compute import require_training_device
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.tracking.live import live_curve
from gazeline.training.distributed import RENDEZVOUS_VARIABLE, process_group
from gazeline.training.jobs import train


def run(params: Params, training: str) -> None:
    """`training` is a fold's number, pretrain or final."""
    require_training_device(params.compute)
    if params.compute.devices > 1 and "WORLD_SIZE" not in os.environ:
        _run_again_on(params.compute.devices)
        return
    with process_group(params.compute), live_curve(layout.training_label(training)) as report:
        # The checkpoint stays until publishing, in case of a crash before DVC records the stage.
        train(training, params, report, keep_checkpoint=True)


def _run_again_on(devices: int) -> None:
    """Start this same script under torchrun, once for each device, listening on loopback alone."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={devices}"]
    # They meet in files, since torch's TCP store listens on every address and asks no password.
    local = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"]
    loopback = "lo0" if platform.system() == "Darwin" else "lo"
    defaults = {
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "OMP_NUM_THREADS": "1",
    }
    with tempfile.TemporaryDirectory() as folder:
        meeting = {
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
            RENDEZVOUS_VARIABLE: f"file://{folder}/ranks",
        }
        command = [*torchrun, *local, f"--rdzv-endpoint={folder}/agent", *sys.argv]
        if subprocess.run(command, env=defaults | os.environ | meeting, check=False).returncode:
            raise ReportedError("torchrun failed. The cause is on standard error.")
