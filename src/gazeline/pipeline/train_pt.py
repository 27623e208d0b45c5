"""Fine-tune a fold's Person-specific Transform on its training people's truth."""

import torch

from gazeline.models.tensors import save_tensors
from gazeline.refinement.transform_training import train_on_truth
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.from_store import truth_of


def run(params: Params, fold: str) -> None:
    torch.set_num_threads(params.compute.threads)
    store = Store(layout.SAMPLES)
    truth = truth_of(store, read_roles(fold).train)
    transform = train_on_truth(truth, params.train_pt, params.seed)
    save_tensors(transform.state_dict(), layout.person_transform(fold))
