"""Synthetic eyes with landmarks, from the renderer or from UnityEyes."""

from gazeline.datasets import unityeyes
from gazeline.datasets.readers import store_samples
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.synthesis import labelled


def run(params: Params) -> None:
    settings = params.synthesize
    if settings.source == "renderer":
        store_samples(
            layout.SYNTHETIC, labelled.SOURCE, labelled.render_eyes(settings, params.seed)
        )
    else:
        store_samples(layout.SYNTHETIC, unityeyes.SOURCE, unityeyes.read(settings))
