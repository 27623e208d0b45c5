"""One training, with its curve shown in MLflow as it grows."""

from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.tracking.live import live_curve
from gazeline.training.jobs import train


def run(params: Params, training: str) -> None:
    with live_curve(layout.training_label(training)) as report:
        train(training, params, report)
