"""Score weights on real eyes: the tuning people alone, unless --everyone is given."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import torch
from network import PosedGazeNet
from safetensors.torch import load_file

from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.geometry.angles import angular_error_deg
from gazeline.geometry.mirroring import View, mirror_images
from gazeline.models.estimates import COVERAGE
from gazeline.models.prediction import to_input
from gazeline.storage.samples.sample import Sample

# The second of Columbia's five folds, and two people of UT Multiview.
TUNING = ["0002", "0008", "0013", "0019", "0024", "0030", "0036", "0041", "0047", "0053"]
TUNING += ["s00", "s02"]
# From the optical axis of a left eye to its visual axis. The yaw is the textbook's 5°.
KAPPA_DEG = np.array([0.0, 5.0])
_FOUND, _TRUE, _SIGMA = ([f"{x}_pitch", f"{x}_yaw"] for x in ("found", "true", "sigma"))


def read(reader: str, folder: Path, is_wanted: Callable[[str], bool]) -> list[Sample]:
    people = [one for one in open_dataset(reader, folder, Request()).people if is_wanted(one.name)]
    return [item for person in people for item in person.read() if isinstance(item, Sample)]


@torch.no_grad()
def predict(network: PosedGazeNet, samples: list[Sample], with_head: bool) -> pl.DataFrame:
    def column(name: str, kind: type | None = None) -> np.ndarray:
        return np.array([getattr(sample, name) for sample in samples], kind)

    view = View(column("eye") == "right", column("roll_deg"))
    head_deg = np.column_stack([column("head_pitch_deg", float), column("head_yaw_deg", float)])
    told_deg = torch.tensor(view.gaze_to_model(head_deg) if with_head else np.nan * head_deg)
    patches = to_input(torch.from_numpy(mirror_images(column("patch"), view.is_right)))
    batches = zip(patches.split(64), told_deg.float().split(64), strict=True)
    axis_deg, sigma_deg = np.hstack([network.predict(*batch) for batch in batches])
    parts = [*view.gaze_from_model(axis_deg + KAPPA_DEG).T, *view.sigma_from_model(sigma_deg).T]
    parts += [column("true_pitch_deg", float), column("true_yaw_deg", float)]
    names = {name: column(name, str) for name in ("person", "session", "image", "eye")}
    return pl.DataFrame(names | dict(zip(_FOUND + _SIGMA + _TRUE, parts, strict=True)))


def both_eyes(eyes: pl.DataFrame, most_deg: tuple[float, float] = (90, 90)) -> pl.DataFrame:
    within = pl.all_horizontal(
        pl.col(x).abs() <= most for x, most in zip(_TRUE, most_deg, strict=True)
    )
    frames = eyes.filter(within).group_by("person", "session", "image")
    return frames.agg(pl.col(_FOUND + _TRUE).mean(), pl.len()).filter(len=2)


def summary(table: pl.DataFrame, groups: list[str]) -> str:
    """The error, raw and with each group's offset removed, and the gain within groups."""
    found_deg, true_deg = (table.select(names).to_numpy() for names in (_FOUND, _TRUE))
    found_mean_deg, true_mean_deg = (
        table.select(pl.col(names).mean().over(groups)).to_numpy() for names in (_FOUND, _TRUE)
    )
    raw_deg = angular_error_deg(found_deg, true_deg).mean()
    left_deg = angular_error_deg(found_deg - found_mean_deg + true_mean_deg, true_deg).mean()
    moved_deg = true_deg - true_mean_deg
    gain = (found_deg * moved_deg).sum(0) / (moved_deg**2).sum(0)
    bias_deg = (found_deg - true_deg).mean(0)
    return f"{raw_deg:.2f}° / {left_deg:.2f}°, gain {gain.round(2)}, bias {bias_deg.round(1)}"


def errors_in_sigmas(eyes: pl.DataFrame) -> np.ndarray:
    found, true, sigma = (eyes.select(names).to_numpy() for names in (_FOUND, _TRUE, _SIGMA))
    return np.abs(found - true) / sigma


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("data", type=Path, help="with columbia, utmultiview and mpiigaze-p00 in it")
    parser.add_argument("--everyone", action="store_true")
    options = parser.parse_args()
    weights = load_file(options.weights)
    network = PosedGazeNet(len(weights["backbone.conv1.weight"])).eval()
    network.load_state_dict(weights)

    def is_wanted(person: str) -> bool:
        return options.everyone or person in TUNING

    samples = read("columbia", options.data / "columbia", is_wanted)
    columbia, unposed = (predict(network, samples, with_head) for with_head in (True, False))
    ut = predict(network, read("table", options.data / "utmultiview", is_wanted), with_head=True)
    is_tuning = pl.col("person").is_in(TUNING)
    reach, unposed_reach = (
        np.quantile(errors_in_sigmas(eyes.filter(is_tuning)), COVERAGE, axis=0)
        for eyes in (columbia, unposed)
    )
    print(f"The 90% interval is ±{reach.round(2)} sigma; without pose, ±{unposed_reach.round(2)}")
    cohorts = {"tuning": is_tuning, "others": ~is_tuning, "all": pl.lit(True)}
    for name in cohorts if options.everyone else ["tuning"]:
        posed, plain, cameras = (eyes.filter(cohorts[name]) for eyes in (columbia, unposed, ut))
        print(f"{name}: Columbia, both eyes", summary(both_eyes(posed), ["person"]))
        print("  without pose", summary(both_eyes(plain), ["person"]))
        for eye in ("left", "right"):
            print(f"  {eye} eye", summary(posed.filter(eye=eye), ["person"]))
        print("  one eye without pose", summary(plain, ["person", "eye"]))
        print("  in the interval", (errors_in_sigmas(posed) < reach).mean(0).round(3))
        frames = both_eyes(cameras, most_deg=(18, 25))
        print("  UT, whose raw error means nothing", summary(frames, ["person", "session"]))
    if options.everyone:
        eyes = predict(network, read("table", options.data / "mpiigaze-p00", is_wanted), False)
        print("mpiigaze-p00, one eye without pose", summary(eyes, ["eye"]))
        print("  in the interval", (errors_in_sigmas(eyes) < unposed_reach).mean(0).round(3))


if __name__ == "__main__":
    main()
