"""Train from random weights on the groups of eyes that render.py writes."""

import argparse
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import torch
from network import PosedGazeNet
from numpy.random import Generator
from render import GROUP
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from gazeline.geometry.angles import Floats
from gazeline.geometry.mirroring import View, mirror_images, mirror_landmarks
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, WIDTH_PX, Image, equalise
from gazeline.progress import track
from gazeline.training.losses import Targets, hybrid_losses

_SIZE_PX = (WIDTH_PX, HEIGHT_PX)
_DOWN, _ACROSS = np.mgrid[-1 : 1 : HEIGHT_PX * 1j, -1 : 1 : WIDTH_PX * 1j].astype(np.float32)
_HYBRID = SimpleNamespace(
    learns_kappa=False, gaze_weight=1, heatmap_weight=0.5, radius_weight=0.1, heatmap_sigma_px=4
)


def photograph(patch: Image, rng: Generator) -> Image:
    """Through a camera. Three in ten are poor webcams, to which an eye is 16 to 38 px wide."""
    uniform, is_poor = rng.uniform, rng.uniform() < 0.3
    image = patch * (1 + uniform(-0.25, 0.25) * _ACROSS + uniform(-0.18, 0.18) * _DOWN)
    if uniform() < 0.15:  # a hair
        start_px, end_px = rng.integers(_SIZE_PX, size=(2, 2)).tolist()
        cv2.line(image, start_px, end_px, uniform(0, 255), int(rng.integers(1, 3)))
    scale = uniform(0.22, 0.52) if is_poor else uniform(0.55, 1)
    image = cv2.GaussianBlur(image, (0, 0), (0.25 + 0.35 * uniform() ** 2) / scale)
    image = cv2.resize(image, (round(scale * WIDTH_PX), round(scale * HEIGHT_PX)))
    noise = 0.3 + (6 if is_poor else 3) * uniform() ** 2
    image += noise * rng.standard_normal(image.shape, np.float32)
    if uniform() < 0.5:
        image += uniform(0, 2) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    image = cv2.convertScaleAbs(np.maximum(image, 0), alpha=uniform(0.5, 1.1))
    if uniform() < 0.4:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(uniform(60, 98))])
        image = cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)
    image = cv2.resize(image, _SIZE_PX)
    if uniform() < 0.25:  # a 60×36 crop, which does not fill the patch
        image[:3], image[-3:] = image[3], image[-4]
    return equalise(image)


def draw_batch(
    eyes: dict[str, Floats], count: int, rng: Generator
) -> tuple[Tensor, Tensor, Tensor, Targets]:
    """Patches, the head pose that the network is told, the true one, and the other labels."""
    groups = count // GROUP
    firsts = GROUP * rng.integers(len(eyes["patch"]) // GROUP, size=groups)
    rows = (firsts[:, None] + np.arange(GROUP)).ravel()
    roll_deg = rng.uniform(-5, 5, count)
    scale = rng.uniform(0.92, 1.08, groups).repeat(GROUP) + rng.uniform(-0.02, 0.02, count)
    cos, sin = scale * np.cos(np.radians(roll_deg)), scale * np.sin(np.radians(roll_deg))
    linear = np.stack([cos, -sin, sin, cos], -1).reshape(count, 2, 2)
    shift_px = CENTRE_PX - linear @ CENTRE_PX + rng.uniform(-3, 3, (count, 2))
    patches = [
        photograph(cv2.warpAffine(patch, matrix, _SIZE_PX, borderMode=cv2.BORDER_REPLICATE), rng)
        for patch, matrix in zip(eyes["patch"][rows], np.dstack([linear, shift_px]), strict=True)
    ]
    view = View((rng.uniform(size=groups) < 0.5).repeat(GROUP), roll_deg)  # half are mirrored
    patches = mirror_images(np.array(patches), view.is_right)
    gaze_deg, head_deg = (view.gaze_to_model(eyes[key][rows]) for key in ("gaze", "head"))
    # An estimated pose errs by an amount of each person's own, and by more in each frame.
    told_deg = head_deg + rng.normal(0, [4, 2], (groups, 2)).repeat(GROUP, 0)
    told_deg += rng.normal(0, 2, (count, 2))
    told_deg[(rng.uniform(size=groups) < 0.3).repeat(GROUP)] = np.nan
    landmarks_px = mirror_landmarks(eyes["lm"][rows] @ linear.mT + shift_px[:, None], view.is_right)
    parts = (patches, told_deg, head_deg, gaze_deg, landmarks_px, eyes["radius"][rows] * scale)
    images, told, head, *labels = (torch.from_numpy(np.array(part, np.float32)) for part in parts)
    return images[:, None] / 255, told, head, Targets(*labels)


def group_loss(error_deg: Tensor, alpha: Tensor) -> Tensor:
    """The gaze loss on errors less their group's mean, which rewards following a person's gaze."""
    grouped_deg = error_deg.view(-1, GROUP, 2)
    centred_deg = (grouped_deg - grouped_deg.mean(1, keepdim=True)).view(-1, 2)
    error = functional.smooth_l1_loss(centred_deg, torch.zeros_like(centred_deg), reduction="none")
    return (error * torch.exp(-alpha.detach())).sum(-1).mean()


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for convolutions; torch's own takes only matrices, and uses bf16."""

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.1), 0.9).flatten(1)
            update /= update.norm() + 1e-7
            # Newton-Schulz steps, on the Gram matrix because it is the smaller.
            gram, identity = update @ update.T, torch.eye(len(update))
            whitening = identity
            for _ in range(4):
                factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
                whitening, gram = factor @ whitening, factor @ gram @ factor
            rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_((whitening @ update).view(weight.shape), alpha=rate)


def train(eyes: dict[str, Floats], options: argparse.Namespace) -> PosedGazeNet:
    torch.manual_seed(options.seed)
    rng, network = np.random.default_rng(options.seed), PosedGazeNet(options.width)
    kernels = [weight for weight in network.parameters() if weight.ndim == 4 and len(weight) >= 16]
    others = [weight for weight in network.parameters() if weight.ndim < 4 or len(weight) < 16]
    optimisers = [
        Muon(kernels, {"weight_decay": 0.05}),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    ]
    steps = options.images // options.batch
    for step in track(range(steps), "training"):
        patches, told_deg, head_deg, targets = draw_batch(eyes, options.batch, rng)
        output, guess_deg = network(patches, told_deg)
        error_deg = output.optical_axis_deg - targets.gaze_deg
        loss = (
            sum(hybrid_losses(output, network.kappa_deg, targets, _HYBRID).values())
            + 0.5 * functional.l1_loss(output.landmarks_px, targets.landmarks_px)
            + options.group_weight * group_loss(error_deg, output.alpha)
            + options.pose_weight * functional.l1_loss(guess_deg, head_deg)
        )
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5, foreach=True)
        share = min((step + 1) / 60, 1, (1 - step / steps) / 0.7)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = share * options.learning_rate
            optimiser.step()
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="the .safetensors file to write")
    parser.add_argument("eyes", type=Path, nargs="+", help=".npz files from render.py")
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--images", type=int, default=80_000)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--learning-rate", type=float, default=0.004)
    parser.add_argument("--group-weight", type=float, default=2)
    parser.add_argument("--pose-weight", type=float, default=0.15)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    files = [np.load(path) for path in options.eyes]
    network = train({key: np.concatenate([f[key] for f in files]) for key in files[0]}, options)
    save_file({key: x.contiguous() for key, x in network.state_dict().items()}, options.weights)


if __name__ == "__main__":
    main()
