"""A dataset's images to the sample store."""

from pathlib import Path

from gazeline.datasets.readers import open_dataset, store_samples
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.synthesis import demo


def run(params: Params) -> None:
    settings = params.normalize
    if settings.dataset == "demo":
        people = demo.render_people(settings.demo_people, settings.demo_frames)
        store_samples(layout.SAMPLES, demo.SOURCE, people)
    else:
        store_samples(layout.SAMPLES, *open_dataset(settings.dataset, Path(settings.path)))
