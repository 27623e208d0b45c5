"""Make the synthetic eyes with their landmarks, by the renderer or from UnityEyes output."""

from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.shards import write_store
from gazeline.storage.samples.store import Store, log_summary
from gazeline.synthesis import labelled, unityeyes


def run(params: Params) -> None:
    settings = params.synthesize
    if settings.source == "renderer":
        write_store(layout.SYNTHETIC, labelled.SOURCE, labelled.render_eyes(settings, params.seed))
    else:
        write_store(layout.SYNTHETIC, unityeyes.SOURCE, unityeyes.read(settings))
    log_summary(Store(layout.SYNTHETIC))
