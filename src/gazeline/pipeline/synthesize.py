"""Make the synthetic eyes with their landmarks, by a renderer or from UnityEyes output."""

from gazeline.machine import core_count
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.shards import write_store
from gazeline.storage.samples.store import Store, log_summary
from gazeline.synthesis import labelled, unityeyes
from gazeline.synthesis.mesh import facekit


def run(params: Params) -> None:
    settings = params.synthesize
    if settings.source == "unityeyes":
        write_store(layout.SYNTHETIC, unityeyes.SOURCE, unityeyes.read(settings))
    else:
        source = facekit.SOURCE if settings.source == "mesh" else labelled.SOURCE
        # The number of processes changes no byte, so it is no param.
        eyes = labelled.render_eyes(settings, params.seed, processes=core_count())
        write_store(layout.SYNTHETIC, source, eyes)
    log_summary(Store(layout.SYNTHETIC))
