"""Train on synthetic eyes alone. Every other training starts from these weights."""

from gazeline.pipeline import train
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params


def run(params: Params) -> None:
    train.run(params, layout.PRETRAIN)
