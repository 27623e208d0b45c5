"""The baseline for speed.py: fp32, unfused Adam, and each eye augmented in a DataLoader."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from gazeline.geometry.angles import roll
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, WIDTH_PX
from gazeline.models.network import GazeNetwork
from gazeline.storage.config.settings import Augment
from gazeline.storage.samples.store import Store
from gazeline.training.loop import Recipe
from gazeline.training.losses import Targets, hybrid_losses

_SIZE_PX = (WIDTH_PX, HEIGHT_PX)


class PlainEyes(Dataset[list[Tensor]]):
    """A dataset that augments one eye at a time, with OpenCV."""

    def __init__(self, store: Store, settings: Augment) -> None:
        self.store, self.settings, self.rng = store, settings, np.random.default_rng(0)
        self.patches = store.patches(np.arange(len(store)))
        self.landmarks_px, self.radius_px = store.eyeballs(np.arange(len(store)))

    def __len__(self) -> int:
        return len(self.store)

    def __getitem__(self, row: int) -> list[Tensor]:
        limits, rng = self.settings, self.rng
        turn, zoom, gain, offset = rng.uniform(-1, 1, 4)
        roll_deg, scale = limits.rotation_deg * turn, 1 + limits.scale * zoom
        matrix = np.asarray(cv2.getRotationMatrix2D(CENTRE_PX.tolist(), -roll_deg, scale), float)
        matrix[:, 2] += limits.shift_px * rng.uniform(-1, 1, 2)
        patch = cv2.warpAffine(self.patches[row], matrix, _SIZE_PX, borderMode=cv2.BORDER_REPLICATE)
        occlude, downscale, blur = rng.uniform(size=3) < 0.25
        if occlude:
            for _ in range(limits.lines):
                start_px, end_px = rng.integers(0, _SIZE_PX, (2, 2)).tolist()
                cv2.line(patch, start_px, end_px, int(rng.integers(256)), 2, cv2.LINE_AA)
        if downscale:
            factor = 1 / rng.uniform(1, limits.downscale)
            patch = cv2.resize(cv2.resize(patch, None, fx=factor, fy=factor), _SIZE_PX)
        if blur:
            patch = cv2.GaussianBlur(patch, (0, 0), limits.blur_px * rng.uniform(0.3, 1))
        image = (
            (patch / 255 - 0.5) * (1 + limits.contrast * gain) + 0.5 + limits.brightness * offset
        )
        sample = (
            image.clip(0, 1)[None],
            roll(self.store.gaze_deg[row], roll_deg),
            self.landmarks_px[row] @ matrix[:, :2].T + matrix[:, 2],
            self.radius_px[row] * scale,
        )
        return [torch.tensor(part, dtype=torch.float32) for part in sample]


class PlainLoop:
    """The training loop that one would write first."""

    def __init__(self, network: GazeNetwork, store: Store, recipe: Recipe) -> None:
        torch.set_num_threads(recipe.compute.threads)
        cv2.setNumThreads(0)  # on images this small, its threads only fight torch's
        self.network, self.recipe = network, recipe
        network.to(recipe.compute.device, memory_format=torch.contiguous_format)
        self.optimiser = torch.optim.AdamW(network.parameters())
        eyes = PlainEyes(store, recipe.augment)
        self.loader = DataLoader(eyes, recipe.optimise.batch_size, shuffle=True)

    def epoch(self) -> None:
        """Train on every eye once."""
        network = self.network
        for batch in self.loader:
            images, *labels = (part.to(network.device) for part in batch)
            targets = Targets(*labels)
            losses = hybrid_losses(network(images), network.kappa_deg, targets, self.recipe.loss)
            self.optimiser.zero_grad()
            torch.autograd.backward(list(losses.values()))
            self.optimiser.step()
        float(losses["gaze"].detach())  # so that a GPU has finished
