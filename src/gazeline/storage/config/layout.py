"""The paths in a workspace, relative to its root. `dvc.yaml` names the same paths."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
FOLDS = Path("folds.csv")
FORGOTTEN = Path("forgotten.txt")
DVC_LOCK = Path("dvc.lock")
PREFECT = Path(".prefect")
LOCK = Path(".dvc/tmp/gazeline-run")
SCHEDULE_LOCK = Path(".dvc/tmp/gazeline-schedule")

WORK = Path("work")
SAMPLES = WORK / "samples" / "main"
SHARDS = WORK / "shards"  # a cache, so it is no stage's output: DVC deletes those before a run
OWN_SHARDS = SHARDS / "main"
SYNTHETIC = WORK / "synthetic"
SPLIT = WORK / "split.json"
BACKBONE = WORK / "backbone.safetensors"
ABLATION_NOTE = WORK / "ablation" / "README.txt"  # DVC needs the folder even with no models in it
CHECKPOINTS = WORK / "checkpoints"
LINKED = WORK / "linked.txt"
SCORED_REPORT = WORK / "report.html"  # the report before the gate's decision is added
STAGE_TIMES = WORK / "logs" / "stage_times.txt"

PREDICTIONS = Path("outputs/predictions.parquet")
MODEL = Path("outputs/model")
CROSS_DATASET = Path("outputs/cross_dataset")
LEADERBOARDS = Path("outputs/leaderboard")
SHIP = Path("outputs/ship")
RESCUED = Path("rescued")  # for a user's files that lay where a run would delete them

METRICS = Path("reports/metrics.json")
REPORT = Path("reports/report.html")
LOCAL_EYES = Path("reports/eyes.html")
INSPECTION = Path("reports/inspect.html")
PLOTS = Path("reports/plots")
ABLATION_FILES = PLOTS / "ablation"

MLRUNS = Path("mlruns")
MLFLOW_DATABASE = MLRUNS / "mlflow.db"
PUBLISHED = MLRUNS / "published.json"
DECISION = MLRUNS / "decision.json"  # no stage's output, since it depends on MLflow's history
SERVERS = MLRUNS / "servers.json"  # each MLflow server and name that this workspace has used

# Everything that runs make from real people, except their shards. `forget` deletes these paths,
# and not their parents, where a user's own files may lie.
FROM_PEOPLE = (
    SAMPLES.parent,
    SPLIT,
    CHECKPOINTS,
    SCORED_REPORT,
    *(WORK / name for name in ("train", "final", "ablation", "predict", "test_on", "logs")),
    *(WORK / name for name in ("calibrate", "train_pt", "transform")),
    PREDICTIONS,
    MODEL,
    CROSS_DATASET,
    LEADERBOARDS,
    SHIP,
    METRICS,
    REPORT,
    LOCAL_EYES,
    INSPECTION,
    PLOTS,
    PUBLISHED,
    DECISION,
)

# No real person's data goes into these outputs.
FROM_NOBODY = (LINKED, SYNTHETIC, BACKBONE, WORK / "pretrain")

# The final model takes its person transform from this fold.
FINAL_TRANSFORM_FOLD = "0"

# Trainings are named by their fold's number, or by one of these.
PRETRAIN = "pretrain"
FINAL = "final"


def experiment_name() -> str | None:
    """Return the name of the DVC experiment that started this stage, if one did."""
    return os.environ.get("DVC_EXP_NAME")


def main_workspace() -> Path:
    """Return the running stage's workspace, and not the copy that an experiment may run in."""
    if experiment_name():
        return Path(os.environ["DVC_ROOT"])
    return Path()


def trainings(folds: list[int]) -> list[str]:
    """List the names of a run's trainings, in their order."""
    return [PRETRAIN, *map(str, folds), FINAL]


def training_label(training: str, ablation_key: str = "") -> str:
    """Return a training's name for people to read, such as "fold 0" or "mtl, fold 0"."""
    label = f"fold {training}" if training.isdigit() else training
    return f"{ablation_key}, {label}" if ablation_key else label


def network(training: str, ablation_key: str = "") -> Path:
    """Return the folder of a training's network.

    `ablation_key` is a key of `params.ablation`, or empty for the workspace's own model.
    """
    if ablation_key:
        return WORK / "ablation" / ablation_key / training
    if training in (PRETRAIN, FINAL):
        return WORK / training
    return WORK / "train" / training


def fold_table(stage: str, fold: str) -> Path:
    """Return the gaze table that a stage writes for one fold."""
    return WORK / stage / f"{fold}.parquet"


def ablation_table(ablation_key: str) -> Path:
    """Return the table of an ablation model's out-of-fold predictions."""
    return WORK / "predict" / "ablation" / f"{ablation_key}.parquet"


def ablation_cross_table(dataset_key: str) -> Path:
    """Return the table of all the ablation's predictions for an extra test set."""
    return WORK / "predict" / "ablate_on" / f"{dataset_key}.parquet"


def stage_log(stage: str) -> Path:
    """Return the file that keeps what a stage printed."""
    return WORK / "logs" / f"{stage}.log"


def other_shards(kind: str, key: str) -> Path:
    """Return the cache of another dataset's shards. `kind` is "train_on" or "test_on"."""
    return SHARDS / kind / key


def train_on(key: str) -> Path:
    """Return the sample store of an extra training set."""
    return WORK / "samples" / "train_on" / key


def test_on(key: str) -> Path:
    """Return the sample store of an extra test set."""
    return WORK / "test_on" / key


def cross_table(key: str) -> Path:
    """Return the table of the final model's predictions for an extra test set."""
    return CROSS_DATASET / f"{key}.parquet"


def cross_scores(key: str) -> Path:
    """Return the file of the final model's scores on an extra test set."""
    return WORK / "predict" / "test_on" / f"{key}.json"


def leaderboard(dataset: str) -> Path:
    """Return the folder of the files to submit to a dataset's leaderboard."""
    return LEADERBOARDS / dataset


def person_transform(fold: str) -> Path:
    """Return the weights of one fold's Person-specific Transform."""
    return WORK / "train_pt" / f"{fold}.safetensors"
