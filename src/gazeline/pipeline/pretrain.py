"""Train on synthetic eyes alone. Every other training starts from these weights."""

from gazeline.pipeline import train
from gazeline.storage import layout
from gazeline.storage.settings import Params


def run(params: Params) -> None:
    train.run(params, layout.PRETRAIN)
