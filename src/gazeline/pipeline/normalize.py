"""Cut a dataset's patches into a sample store: the workspace's own, or one more to train on."""

from pathlib import Path

from gazeline.datasets.build import build_store
from gazeline.datasets.catalogue import open_dataset, other_request, own_request
from gazeline.datasets.folds import require_listed_people
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import forgotten_people
from gazeline.storage.samples.shards import write_store
from gazeline.storage.samples.store import Store, log_summary
from gazeline.synthesis import demo


def run(params: Params, key: str = "") -> None:
    """Read the main dataset or, given a `key`, that dataset of `train_on`."""
    settings, forgotten = params.normalize, forgotten_people(key=key)
    if key:
        other, convention = params.train_on[key], Store(layout.SAMPLES).source.label_convention
        request = other_request(settings, convention, for_training=True)
        dataset = open_dataset(other.dataset, Path(other.path), request).without(forgotten)
        build_store(dataset, request, layout.train_on(key), layout.other_shards("train_on", key))
    elif settings.dataset == "demo":
        people = demo.render_people(settings.demo_people, settings.demo_frames)
        write_store(
            layout.SAMPLES, demo.SOURCE, (eye for eye in people if eye.person not in forgotten)
        )
        log_summary(Store(layout.SAMPLES))
    else:
        request = own_request(settings)
        dataset = open_dataset(settings.dataset, Path(settings.path), request).without(forgotten)
        # This comes first, since building the store deletes the shards of those who are missing.
        require_listed_people(dataset.names, forgotten, layout.FOLDS)
        build_store(dataset, request, layout.SAMPLES, layout.OWN_SHARDS)
