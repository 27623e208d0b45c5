"""Synthetic eyes with landmarks, from the renderer or from UnityEyes."""

from gazeline.datasets import unityeyes
from gazeline.datasets.normalise import announced
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.storage.shards import write_store
from gazeline.storage.store import Store
from gazeline.synthesis import labelled


def run(params: Params) -> None:
    settings = params.synthesize
    if settings.source == "renderer":
        write_store(layout.SYNTHETIC, labelled.SOURCE, labelled.render_eyes(settings, params.seed))
    else:
        write_store(layout.SYNTHETIC, unityeyes.SOURCE, unityeyes.read(settings))
    announced(Store(layout.SYNTHETIC))
