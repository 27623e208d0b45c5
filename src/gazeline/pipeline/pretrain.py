"""The training on synthetic eyes alone, from which every other starts."""

from gazeline.pipeline import train
from gazeline.storage import layout
from gazeline.storage.settings import Params


def run(params: Params) -> None:
    train.run(params, layout.PRETRAIN)
