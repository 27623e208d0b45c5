"""Write one of each kind of stored file, from synthetic data. `make_stored.py` runs this.

It imports the first release and that release's test helpers, so it never follows a rename.
"""

import hashlib
import shutil
from pathlib import Path

import numpy as np
from footage import looking_eyes
from gazeline.datasets.normalise import normalise
from gazeline.storage.files import write_json
from support import TINY, gaze_log, write_crops

from gazeline.datasets.dataset import Request
from gazeline.datasets.readers import open_dataset
from gazeline.evaluation.table import evaluate_table
from gazeline.inference.calibration import fit, left_out_errors
from gazeline.inference.dataset import predict_dataset
from gazeline.inference.export import export_model
from gazeline.inference.profile import Profile
from gazeline.inference.rig import Rig
from gazeline.inference.runtime import Model
from gazeline.refinement.stream import Stream
from gazeline.storage.tables import write_table
from gazeline.workspace.create import init_workspace
from gazeline.workspace.run import run_workspace

STORED = Path("stored")


def write_model_and_tables():
    init_workspace("workspace")
    # Trained for long enough that its answers differ from eye to eye by far more than 0.01°.
    longer = {"model.width": 2, "synthesize.count": 600, "pretrain.epochs": 5, "compute.threads": 1}
    run_workspace("workspace", TINY | longer)
    shutil.copytree("workspace/outputs/model", STORED / "model")
    export_model(STORED / "model", STORED / "model.onnx")
    table = predict_dataset(STORED / "crops", STORED / "model", "table")
    for suffix in ("parquet", "csv", "xlsx"):
        write_table(table, STORED / f"gaze.{suffix}")
    return evaluate_table(STORED / "gaze.parquet")


def write_store():
    dataset = open_dataset("table", STORED / "crops", Request())
    store = normalise(dataset, Request(), Path("store"), Path("shards"))
    shutil.copytree("store", STORED / "store")
    rows = np.arange(len(store))
    patches_sha256 = hashlib.sha256(store.patches(rows).tobytes()).hexdigest()
    return {"patches_sha256": patches_sha256, "gaze_deg": store.gaze_deg.tolist()}


def write_profile():
    rig = Rig.of(screen_px=(1920, 1080), screen_mm=(520, 292))
    screen, head_mm = rig.screen(), np.array([0.0, 100, 600])

    def biased(side, gaze_deg):
        return gaze_deg * [0.7, 1.1] + ([3, 4] if side == "left" else [2, -1])

    looks = {
        (x_px, y_px): [looking_eyes(screen.to_camera_mm((x_px, y_px)), head_mm, distort=biased)] * 3
        for y_px in (100, 540, 980)
        for x_px in (100, 960, 1820)
    }
    Profile(
        person="p0",
        model=Model(STORED / "model.onnx").digest,
        rig=rig,
        corrections=fit(looks, screen),
        targets=left_out_errors(looks, screen),
    ).save(STORED / "profile.json")


def write_stream():
    """Save a stream halfway through a log, and return the rest of the log with its answers."""
    stream = Stream(gaze_log())
    log = gaze_log(people=1, frames=305, bias_deg=5, seed=1).filter(eye="left")
    points_deg = log.select("pitch_deg", "yaw_deg").rows()
    for point_deg in points_deg[:300]:
        stream.push(point_deg, eye="left")
    stream.save(STORED / "stream.json")
    refined_deg = [stream.push(point_deg, eye="left").point for point_deg in points_deg[300:]]
    return {"points_deg": points_deg[300:], "refined_deg": refined_deg}


if __name__ == "__main__":
    write_crops(STORED / "crops", people=2, frames=2)
    answers = {"scores": write_model_and_tables(), "store": write_store(), "stream": write_stream()}
    write_profile()
    write_json(STORED / "answers.json", answers)
