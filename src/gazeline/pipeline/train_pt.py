"""A fold's person transform, from its training people's truth."""

import torch

from gazeline.refinement.transform_training import train_on_truth
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.storage.split import read_roles
from gazeline.storage.store import Store
from gazeline.storage.tables import truth_of
from gazeline.storage.tensors import save_tensors


def run(params: Params, fold: str) -> None:
    torch.set_num_threads(params.compute.threads)
    store = Store(layout.SAMPLES)
    truth = truth_of(store, read_roles(fold).train)
    transform = train_on_truth(truth, params.train_pt, params.seed)
    save_tensors(transform.state_dict(), layout.person_transform(fold))
