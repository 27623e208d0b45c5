"""Small datasets and workspaces for tests."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.synthesis.demo import render_people

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent

TINY = {
    "compute.threads": 1,
    "normalize.demo_people": 6,
    "normalize.demo_frames": 12,
    "split.folds": 2,
    "synthesize.count": 40,
    "model.initial_weights": "random",
    "model.width": 4,
    "model.decoder_width": 4,
    "pretrain.epochs": 2,
    "pretrain.batch_size": 16,
    "train.epochs": 3,
    "train.batch_size": 16,
    "transform.min_history": 5,
    "train_pt.steps": 2,
    "train_pt.batch_size": 4,
}

# What the preset `shipped` turns on, for a tiny network on the analytic renderer's eyes.
SHIPPED_KIND = {
    "synthesize.gazes_per_person": 4,
    "model.backbone": "resnet10",
    "model.head_pose": True,
    "loss.landmark_weight": 0.5,
    "loss.group_weight": 2,
    "loss.head_pose_weight": 0.15,
    "augment.camera": True,
    "pretrain.optimiser": "muon",
    "pretrain.schedule": "linear",
}

# With dropout, a tied weight and a view, which a careless loop or checkpoint would get wrong.
OWN_NETWORK = """
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 2, 8, 8), nn.Conv2d(2, 2, 1), nn.Dropout())
        self.last = self.tied = nn.Linear(192, 2)

    def forward(self, patches):
        gaze = 10 * self.last(self.layers(patches).view(len(patches), -1))
        return gaze
"""


def shell_environment(activated):
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.defpath}" if activated else os.defpath}


def command(folder, program, *arguments, activated=True, check=True, typed=""):
    """Run one of this environment's programs as a user would."""
    done = subprocess.run(
        [BIN / program, *map(str, arguments)],
        cwd=folder,
        env=shell_environment(activated),
        input=typed,
        capture_output=True,
        text=True,
        check=False,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def read_all(name, folder, **request):
    """Every sample and skipped file of a dataset."""
    dataset = open_dataset(name, folder, Request(**request))
    return [item for person in dataset.people for item in person.read()]


def write_crops(folder, people=6, frames=12):
    """A `table` dataset of rendered people."""
    (folder / "eyes").mkdir(parents=True)
    with (folder / "samples.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["image", "person", "eye", "frame", "true_pitch_deg", "true_yaw_deg"])
        for number, eye in enumerate(render_people(people, frames)):
            cv2.imwrite(str(folder / f"eyes/{number}.png"), eye.patch)
            truth = [eye.true_pitch_deg, eye.true_yaw_deg]
            rows.writerow([f"eyes/{number}.png", f"0{eye.person[-2:]}", eye.eye, eye.image, *truth])
    return folder


def write_unityeyes(folder, looks):
    """UnityEyes' layout at 800×600, with a dark iris for each (x, y) of `look_vec`, y up."""
    folder.mkdir(parents=True)
    for number, (x, y) in enumerate(looks, 1):
        iris = np.array([400 + 80.64 * x, 300 + 80.64 * y])
        image = np.full((600, 800, 3), 200, np.uint8)
        cv2.circle(image, (round(iris[0]), round(600 - iris[1])), 40, (20, 20, 20), -1)
        cv2.imwrite(str(folder / f"{number}.jpg"), image)

        def ring(centre, radius, count):
            turns = np.arange(count) * 2 * np.pi / count
            points = centre + radius * np.column_stack([-np.cos(turns), np.sin(turns)])
            return [f"({a:.4f}, {b:.4f}, 9.0)" for a, b in points]

        labels = {
            "interior_margin_2d": ring(np.array([405, 295]), 90, 16),
            "iris_2d": ring(iris, 40, 32),
            "eye_details": {"look_vec": f"({x}, {y}, {-((1 - x * x - y * y) ** 0.5)}, 0.0)"},
        }
        (folder / f"{number}.json").write_text(json.dumps(labels))
    return folder


def dark_centre_px(patch, below=40):
    rows, columns = np.nonzero(patch < below)
    return np.array([columns.mean(), rows.mean()])


def gaze_log(people=8, frames=200, *, bias_deg=3.0, habit_deg=0.0, noise_deg=0.5, seed=0):
    """Predictions with a bias for each eye, of people whose mean gaze differs by `habit_deg`."""
    rng = np.random.default_rng(seed)
    tables = []
    for person in range(people):
        true_deg = rng.normal(rng.normal([-8, 0], habit_deg), [4, 8], (frames, 2))
        for eye in ("left", "right"):
            guess_deg = true_deg + rng.normal(rng.normal(0, bias_deg, 2), noise_deg, (frames, 2))
            columns = ["pitch_deg", "yaw_deg", "true_pitch_deg", "true_yaw_deg"]
            tables.append(
                pl.DataFrame(np.hstack([guess_deg, true_deg]), columns).with_columns(
                    person=pl.lit(f"p{person}"),
                    session=pl.lit(None, pl.String),
                    image=pl.int_range(frames).cast(pl.String),
                    time_s=pl.int_range(frames) / 10,
                    eye=pl.lit(eye),
                )
            )
    return pl.concat(tables)


def screen_log(people=12, frames=400, *, centre_px=(800, 450), seed=0):
    """Points on a 1600×900 screen, with a bias for each person."""
    rng = np.random.default_rng(seed)
    true_px = rng.normal(centre_px, [300, 170], (people, frames, 2))
    guess_px = true_px + rng.normal(rng.normal(0, 70, (people, 1, 2)), 15, true_px.shape)
    points_px = np.concatenate([guess_px, true_px], -1).reshape(-1, 4)
    return pl.DataFrame(points_px, ["x_px", "y_px", "true_x_px", "true_y_px"]).with_columns(
        person=pl.format("p{}", pl.int_range(pl.len()) // frames),
        time_s=pl.int_range(pl.len()) % frames / 10,
    )


def viewing_log(left_s, seed=0):
    """Return a webcam's table of people who look left for their `left_s`, then right to 4 s."""
    rng = np.random.default_rng(seed)
    tables = []
    for person, until_s in left_s.items():
        time_s = np.arange(121) / 30 + rng.uniform(0, 0.008, 121)
        x_px = rng.normal(np.where(time_s < until_s, 480, 1440), 10)
        points = {"time_s": time_s, "x_px": x_px, "y_px": rng.normal(540, 10, 121)}
        tables.append(pl.DataFrame(points).with_columns(person=pl.lit(person)))
    sizes = {"screen_width_px": 1920, "screen_height_px": 1080}
    sizes |= {"screen_width_mm": 528, "screen_height_mm": 297}
    return pl.concat(tables).with_columns(**sizes, origin_z_mm=650)


def predictions_that_err(initial_deg, refined_deg=1.0, people=4):
    """A run's predictions whose every row errs by these angles, before and after refinement."""
    return gaze_log(people).with_columns(
        pitch_deg=pl.col("true_pitch_deg") + initial_deg,
        yaw_deg="true_yaw_deg",
        refined_pitch_deg=pl.col("true_pitch_deg") + refined_deg,
        refined_yaw_deg="true_yaw_deg",
        mean_pitch_deg=-8.0,
        mean_yaw_deg=0.0,
    )
