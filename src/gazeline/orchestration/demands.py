"""How much of a machine each stage uses, which decides what can run beside it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gazeline.storage.config.settings import Compute

_SHARED_BY_DEVICES = ("pretrain", "train", "train_final")
_ON_ONE_DEVICE = (
    "ablate",
    "ablate_on",
    "predict",
    "predict_pretrained",
    "test_on",
    "leaderboard",
    "evaluate",
)
_ON_EVERY_CORE = ("normalize", "train_on", "synthesize")
_STAGE_BYTES = 3e9  # twice what the training of a ResNet-18 takes


def devices_of(stage: str, compute: Compute) -> int:
    """Return on how many devices a stage runs a gaze network, which may be none."""
    kind = stage.partition("@")[0]
    if kind in _SHARED_BY_DEVICES:
        return compute.devices
    return 1 if kind in _ON_ONE_DEVICE else 0


def cores_of(stage: str, compute: Compute) -> int:
    """Return how many cores to set aside for a stage."""
    return compute.threads * max(devices_of(stage, compute), 1)


def _runs_alone(stage: str) -> bool:
    """Tell whether a stage needs the machine to itself. `publish` records what all others wrote."""
    return stage == "publish" or stage.partition("@")[0] in _ON_EVERY_CORE


@dataclass(frozen=True)
class Room:
    """The cores and the memory that stages share."""

    cores: int
    memory_bytes: float
    compute: Compute

    def admit(self, ready: Iterable[str], running: Collection[str]) -> list[str]:
        """Return those of the `ready` stages that can start now.

        None overtakes a stage that waits for cores or memory, which might then never get them.
        """
        admitted: list[str] = []
        for stage in ready:
            others = [*running, *admitted]
            if self._uses_gpu(stage) and any(map(self._uses_gpu, others)):
                continue
            if others and not self._holds([*others, stage]):
                break
            admitted.append(stage)
        return admitted

    def _uses_gpu(self, stage: str) -> bool:
        return self.compute.device == "cuda" and devices_of(stage, self.compute) > 0

    def _holds(self, stages: Collection[str]) -> bool:
        if any(map(_runs_alone, stages)):
            return False
        cores = sum(cores_of(stage, self.compute) for stage in stages)
        return cores <= self.cores and len(stages) * _STAGE_BYTES <= self.memory_bytes
