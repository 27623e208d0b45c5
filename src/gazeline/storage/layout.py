"""Where things lie in a workspace, relative to its root. `dvc.yaml` names the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
FOLDS = Path("folds.csv")
FORGOTTEN = Path("forgotten.txt")
DVC_LOCK = Path("dvc.lock")
PREFECT = Path(".prefect")
LOCK, SCHEDULE_LOCK = Path(".dvc/tmp/gazeline-run"), Path(".dvc/tmp/gazeline-schedule")

WORK = Path("work")
SAMPLES = WORK / "samples" / "main"
SHARDS = WORK / "shards"  # outside every stage's outputs, which DVC deletes before it starts
OWN_SHARDS = SHARDS / "main"
SYNTHETIC = WORK / "synthetic"
SPLIT = WORK / "split.json"
BACKBONE = WORK / "backbone.safetensors"
CHECKPOINTS = WORK / "checkpoints"

PREDICTIONS = Path("outputs/predictions.parquet")
MODEL = Path("outputs/model")

METRICS = Path("reports/metrics.json")
REPORT = Path("reports/report.html")
LOCAL_EYES = Path("reports/eyes.html")
INSPECTION = Path("reports/inspect.html")
PLOTS = Path("reports/plots")

MLRUNS = Path("mlruns")
MLFLOW_DATABASE = MLRUNS / "mlflow.db"
PUBLISHED = MLRUNS / "published.json"
DECISION = MLRUNS / "decision.json"  # no stage's output, as it depends on the history

# All that runs make from real people, but for their shards. A user's own files may lie beside.
FROM_PEOPLE = (
    *(SAMPLES.parent, SPLIT, CHECKPOINTS),
    *(WORK / name for name in ("train", "final", "ablation", "predict", "test_on", "logs")),
    *(WORK / name for name in ("calibrate", "train_pt", "transform")),
    *(PREDICTIONS, MODEL, MODEL.with_name("cross_dataset"), MODEL.with_name("leaderboard")),
    *(METRICS, REPORT, LOCAL_EYES, INSPECTION, PLOTS, PUBLISHED, DECISION),
)

# Trainings are named by their fold's number, or by one of these.
PRETRAIN, FINAL = "pretrain", "final"


def trainings(folds: list[int]) -> list[str]:
    return [PRETRAIN, *map(str, folds), FINAL]


def training_label(training: str, entrant: str = "") -> str:
    label = f"fold {training}" if training.isdigit() else training
    return f"{entrant}, {label}" if entrant else label


def network(training: str, entrant: str = "") -> Path:
    """`entrant` is a key of the ablation, or empty for the workspace's own model."""
    if entrant:
        return WORK / "ablation" / entrant / training
    return WORK / training if training in (PRETRAIN, FINAL) else WORK / "train" / training


def fold_table(stage: str, fold: str) -> Path:
    return WORK / stage / f"{fold}.parquet"


def entrant_table(entrant: str) -> Path:
    return WORK / "predict" / "ablation" / f"{entrant}.parquet"


def stage_log(stage: str) -> Path:
    return WORK / "logs" / f"{stage}.log"


def other_shards(kind: str, key: str) -> Path:
    """`kind` is train_on or test_on."""
    return SHARDS / kind / key


def train_on(key: str) -> Path:
    return WORK / "samples" / "train_on" / key


def test_on(key: str) -> Path:
    return WORK / "test_on" / key


def cross_table(key: str) -> Path:
    return Path("outputs/cross_dataset") / f"{key}.parquet"


def cross_scores(key: str) -> Path:
    return WORK / "predict" / "test_on" / f"{key}.json"


def leaderboard(dataset: str) -> Path:
    return Path("outputs/leaderboard") / dataset


def person_transform(fold: str) -> Path:
    return WORK / "train_pt" / f"{fold}.safetensors"
