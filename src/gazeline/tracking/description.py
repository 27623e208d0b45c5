"""A run's name and description in MLflow's UI: what changed, and what the gate decided.

Neither names a person, so neither has to change when one is forgotten.
"""

import time

from mlflow.entities import Run
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NAME, MLFLOW_RUN_NOTE

from gazeline.tracking.decision import COMPARISON_HEADER, Decision, comparison_rows, decision_text
from gazeline.tracking.history import MlflowStore
from gazeline.tracking.registry import DECISION, decision_tags, find_version

DATA_DIGEST, CODE_DIGEST = "gazeline.data_digest", "gazeline.code_digest"
VERSION, EXPERIMENT = "gazeline.version", "dvc.experiment"


def describe_run(history: MlflowStore, run: Run, decision: Decision, subject: str) -> None:
    """Name and describe a pipeline's run. `subject` gives its dataset, preset and model."""
    number = decision["version"]
    has_own_version = find_version(history, number).run_id == run.info.run_id
    if EXPERIMENT in run.data.tags:
        name = run.data.tags[EXPERIMENT]
    elif has_own_version:
        name = f"v{number} {subject}"
    else:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.info.start_time / 1000))
        name = f"v{number} again, {started}"

    lines = [decision_text(decision), ""]
    if not has_own_version:
        lines.insert(0, f"This run's model equals version {number}, so it is not registered again.")
    if rows := comparison_rows(decision):
        table = [COMPARISON_HEADER, ["---"] * len(COMPARISON_HEADER), *rows]
        lines += [f"| {' | '.join(cells)} |" for cells in table]
    lines += ["", *_changes(run, _previous_run(history, run))]
    tags = {MLFLOW_RUN_NAME: name, MLFLOW_RUN_NOTE: "\n".join(lines)}
    history.set_tags(run.info.run_id, tags | decision_tags(decision))


def _previous_run(history: MlflowStore, run: Run) -> Run | None:
    """Return the last judged run before this one that was not an experiment."""
    for other in history.search(f"attributes.start_time < {run.info.start_time}"):
        if DECISION in other.data.tags and EXPERIMENT not in other.data.tags:
            return other
    return None


def _changes(run: Run, previous: Run | None) -> list[str]:
    """Return Markdown lines that say how a run's params, data and code differ from the last."""
    if previous is None:
        return ["This is the first run."]
    old, new = previous.data, run.data
    changes = []
    if old.tags.get(DATA_DIGEST) != new.tags[DATA_DIGEST]:
        changes.append(f"The data changed: from {_size(previous)} to {_size(run)}.")
    for name in sorted(old.params | new.params):
        before, after = old.params.get(name, "unset"), new.params.get(name, "unset")
        if before != after:
            changes.append(f"{_as_code(name)} went from {_as_code(before)} to {_as_code(after)}.")
    if old.tags.get(CODE_DIGEST) != new.tags[CODE_DIGEST]:
        changes.append(f"gazeline's code changed. Its version is {new.tags[VERSION]}.")
    if not changes:
        changes.append("No param, code or main dataset changed.")
    return [f"Since {_as_code(previous.info.run_name)}:", "", *(f"- {line}" for line in changes)]


def _size(run: Run) -> str:
    metrics = run.data.metrics
    return f"{metrics['samples']:.0f} samples of {metrics['people']:.0f} people"


def _as_code(text: str) -> str:
    """Quote a user's text, so that Markdown shows it as it is."""
    one_line = " ".join(text.replace("`", "'").split())
    return f"`{one_line or ' '}`"
