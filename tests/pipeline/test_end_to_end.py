"""A tiny demo through real DVC, Prefect and MLflow, by the commands that users type."""

import base64
import json
import os
import re
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from drawn_face import DrawnFaceFinder
from running import first_answer, mlflow_runs, started, until, watching_sockets
from support import BIN, OWN_NETWORK, ROOT, TINY, command, write_crops, write_unityeyes

import gazeline
from gazeline.machine import reserve_port
from gazeline.refinement.refine import load_transform, open_reference
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.card import read_card
from gazeline.storage.params import set_params
from gazeline.storage.samples.store import Store
from gazeline.tracking.history import MlflowStore
from gazeline.tracking.registry import fetched_model, list_models, promote
from gazeline.workspace.create import init_workspace

pytestmark = pytest.mark.xdist_group("end_to_end")

FIRST_LINE = "Checking what is out of date\n"
STEPS = ["predict_mean", "initial", "sc", "sc_vm", "pt", "refined"]
# Without `dst_path`, MLflow loads a model where it lies, and then trips over the %20 in that path.
LOAD_MODEL = """
import sys, mlflow, numpy
model = mlflow.pyfunc.load_model("models:/gazeline/1", dst_path=sys.argv[2])
print(model.predict(dict(numpy.load(sys.argv[1])))["gaze_deg"].tolist())
"""


def tiny_workspace(folder, **changes):
    init_workspace(folder)
    set_params(folder / "params.yaml", TINY | changes)
    return folder


def repro(folder, *targets):
    """The names of the stages that ran."""
    return re.findall(r"Running stage '(\w+)", command(folder, "dvc", "repro", *targets).stdout)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    command(home, "gazeline", "init", "my wörk? 100%20", activated=False)
    changes = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    folder = home / "my wörk? 100%20"
    with watching_sockets(home):
        return folder, command(folder, "gazeline", "run", *changes, activated=False)


@pytest.fixture
def workspace(first_run):
    return first_run[0]


def test_a_run_ends_with_its_errors_and_calls_them_synthetic(first_run):
    folder, done = first_run
    metrics = json.loads((folder / "reports/metrics.json").read_text())
    assert (metrics["dataset"], metrics["people"], metrics["samples"]) == ("demo", 6, 144)
    assert list(metrics["error_deg"]) == list(metrics["both_eyes_error_deg"]) == STEPS
    assert f"{metrics['error_deg']['refined']:.2f}°" in done.stdout
    assert done.stdout.endswith(f"{folder}/reports/report.html\n")
    assert "demo (synthetic)" in done.stdout
    assert metrics["synthetic"]
    assert json.loads((folder / "outputs/model/card.json").read_text())["training_data"][
        "synthetic"
    ]
    for path in ("reports/report.html", "reports/plots/steps.csv"):
        assert "demo (synthetic)" in (folder / path).read_text()

    scored = command(folder, "gazeline", "evaluate", "outputs/predictions.parquet", "--json")
    result = json.loads(scored.stdout)
    assert result["synthetic"]
    assert result["error_deg"] == pytest.approx(
        {step: metrics["error_deg"][step] for step in ("initial", "refined")}
    )


def test_a_stages_progress_names_it_since_others_run_beside_it(first_run):
    kept = re.findall(r"^  \[(\S+)\]  kept epoch", first_run[1].stderr, re.MULTILINE)
    assert sorted(kept) == ["pretrain", "train@0", "train@1"]


def test_a_run_attempts_no_connection_beyond_loopback(workspace):
    assert set((workspace.parent / "hosts.log").read_text().split()) == {"127.0.0.1"}


def test_prefect_ran_each_stage_as_a_task(workspace):
    with closing(sqlite3.connect(workspace / ".prefect/prefect.db")) as database:
        tasks = database.execute("select name, state_type from task_run").fetchall()
        logs = [message for (message,) in database.execute("select message from log")]
        (page,) = database.execute("select data from artifact").fetchone()
    assert any("kept epoch" in message for message in logs)
    assert mlflow_runs(workspace)[1][0][0].info.run_id in page
    stages = command(workspace, "dvc", "stage", "list", "--name-only").stdout.split()
    assert len(stages) == 20
    assert sorted(tasks) == sorted((stage, "COMPLETED") for stage in stages)


def test_mlflow_has_the_run_its_curves_its_report_and_its_model(workspace, tmp_path, monkeypatch):
    client, [(run, children), *_] = mlflow_runs(workspace)
    metrics = json.loads((workspace / "reports/metrics.json").read_text())
    assert run.data.metrics["error_deg.initial"] == metrics["error_deg"]["initial"]
    assert run.data.params["train.epochs"] == "3"
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=workspace, text=True)
    assert run.data.tags["mlflow.source.git.commit"] == head.strip()
    assert set(children) == {"pretrain", "fold 0", "fold 1", "final"}
    assert (
        len(client.get_metric_history(children["fold 1"].info.run_id, "validation_error_deg")) == 3
    )
    assert "report.html" in {file.path for file in client.list_artifacts(run.info.run_id)}

    patch = Store(workspace / "work/samples/main").patches(np.arange(1))[0]
    inputs = {"patches": np.stack([patch, patch[:, ::-1]]), "is_right": np.array([False, True])}
    np.savez(tmp_path / "inputs.npz", **inputs)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlruns/mlflow.db")  # as the docs say
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    printed = command(
        workspace, "python", "-c", LOAD_MODEL, tmp_path / "inputs.npz", tmp_path
    ).stdout
    left, right = np.array(json.loads(printed))
    assert left == pytest.approx(right * [1, -1], abs=0.01)
    with fetched_model("models:/gazeline/latest", workspace) as model:
        assert (model / "person_transform.safetensors").is_file()
    assert not (workspace / "mlflow.db").exists()
    assert not list((workspace / "mlruns").rglob("*.pkl"))
    beside = {path.name for path in workspace.parent.iterdir() if path.suffix != ".log"}
    assert beside == {workspace.name, "watcher"}


def test_mlflows_ui_can_tell_what_a_run_was(workspace):
    _, [(run, children), *_] = mlflow_runs(workspace)
    assert run.info.run_name == "v1 demo (synthetic), quick, hgn_uncertainty"
    trained_ms = sum(child.info.end_time - child.info.start_time for child in children.values())
    assert run.info.end_time - run.info.start_time > trained_ms > 0
    assert {each.dataset.name for each in run.inputs.dataset_inputs} == {"demo", "renderer"}
    assert run.data.tags["mlflow.source.name"] == str(workspace)
    decision = json.loads((workspace / "mlruns/decision.json").read_text())
    assert decision["link"].endswith(f"{run.info.run_id}?workflowType=machine_learning")
    assert decision["reason"] in run.data.tags["mlflow.note.content"]
    assert decision["reason"] in (workspace / "reports/report.html").read_text()


def test_the_estimator_takes_a_registry_uri(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    options = {"allow_synthetic": True, "face_model": DrawnFaceFinder()}
    estimator = gazeline.GazeEstimator("models:/gazeline/1", **options)
    assert estimator.model.digest == read_card(workspace / "outputs/model")["weights_sha256"]
    with pytest.raises(gazeline.GazelineError, match="gazeline promote"):
        gazeline.GazeEstimator("models:/gazeline@nobody", **options)


def test_a_model_refines_with_its_workspaces_transform_and_settings(workspace, tmp_path):
    model = shutil.copytree(workspace / "outputs/model", tmp_path / "model")
    gazeline.export_model(model, tmp_path / "model.onnx")
    log = pl.read_parquet(workspace / "outputs/predictions.parquet")
    log = log.select("person", "eye", "pitch_deg", "yaw_deg")
    fine_tuned = PersonTransform.load(workspace / "work/train_pt/0.safetensors").change.weight
    assert not fine_tuned.equal(PersonTransform.load().change.weight)
    for reference in (model, tmp_path / "model.onnx"):
        assert load_transform(gazeline.refine(log, reference).weights).change.weight.equal(
            fine_tuned
        )
        _, settings, _ = open_reference(reference, "default", None, None, None)
        assert settings.min_history == TINY["transform.min_history"] != Method().min_history

    gazeline.Stream(model, method="paper").save(tmp_path / "stream.json")
    shutil.rmtree(model)
    assert gazeline.Stream.load(tmp_path / "stream.json")._transform.change.weight.equal(fine_tuned)


def test_a_copied_workspace_uses_its_own_artifacts(workspace, tmp_path):
    shutil.copytree(workspace / "mlruns", tmp_path / "mlruns")
    shutil.copyfile(workspace / "params.yaml", tmp_path / "params.yaml")
    client, [(run, _), *_] = mlflow_runs(tmp_path)
    assert run.info.artifact_uri.startswith(tmp_path.as_uri())
    assert "report.html" in {file.path for file in client.list_artifacts(run.info.run_id)}
    assert client.get_model_version_download_uri("gazeline", "1").startswith(tmp_path.as_uri())


@pytest.mark.slow
def test_the_ui_serves_the_run_on_loopback(workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = command(workspace, "gazeline", "ui", "--port", port, check=False)
    assert f"Port {port} is taken" in refused.stderr

    port = reserve_port()
    site = f"http://127.0.0.1:{port}"
    with started(workspace, "ui", "--port", port) as (server, said):
        answer = first_answer("GET", f"{site}/api/2.0/mlflow/registered-models/get?name=gazeline")
        assert answer.json()["registered_model"]["name"] == "gazeline"
        # Had it taken every address, this other loopback one would be taken too.
        socket.create_server(("127.0.0.2", port)).close()
        # The UI asks this of every model version, and a local store cannot do it.
        query = "name=gazeline&version=1&path=MLmodel&presigned=true"
        assert first_answer("GET", f"{site}/model-versions/get-artifact?{query}").is_error
        os.killpg(server.pid, signal.SIGINT)
        assert server.wait() == 0, said()
    assert not re.search("Traceback|ERROR|Warning", said()), said()


@pytest.mark.slow
def test_mlflow_serves_the_model_by_the_lines_in_the_docs(workspace, tmp_path, monkeypatch):
    folder = shutil.copytree(workspace, tmp_path / "copy", symlinks=True)
    list_models(folder)  # which tells the history that it has moved
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlruns/mlflow.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    port, inputs = reserve_port(), {"patches": np.zeros((2, 64, 96), int).tolist()}
    address = f"http://127.0.0.1:{port}/invocations"
    faces = ROOT.parent / "shared/data/faces"  # without it, only patches can be tried
    has_faces = faces.is_dir()
    monkeypatch.setenv("GAZELINE_FACE_MODEL", str(faces / "face_landmarker.task"))
    serve = ("models", "serve", "-m", "models:/gazeline/1", "--env-manager=local", f"--port={port}")
    with started(folder, *serve, program="mlflow") as (_, said):
        body = {"inputs": inputs | {"is_right": [False, True]}}
        answer = first_answer("POST", address, json=body)
        refusal = first_answer("POST", address, json={"inputs": inputs})
        if has_faces:
            picture = base64.b64encode((faces / "laptop-frame.jpg").read_bytes()).decode()
            seen = first_answer("POST", address, json={"inputs": {"pictures": [picture]}})
            assert seen.is_success, seen.text + said()
            (face,) = seen.json()["predictions"]["faces"]
            assert face["yaw_deg"] is not None
    assert answer.is_success, answer.text + said()
    assert refusal.status_code == 400
    assert "either pictures, or patches" in refusal.json()["message"]
    left, right = np.array(answer.json()["predictions"]["gaze_deg"])
    assert left == pytest.approx(right * [1, -1], abs=0.01)


def test_git_sees_no_eyes_and_dvc_shows_the_plots(workspace):
    status = ["git", "status", "--porcelain", "--untracked-files"]
    changed = {
        line[3:] for line in subprocess.check_output(status, cwd=workspace, text=True).splitlines()
    }
    plots = {f"reports/plots/{name}.csv" for name in ("curves", "history", "people", "steps")}
    assert changed == {"params.yaml", "dvc.lock", "folds.csv", "reports/metrics.json", *plots}
    shown = json.loads(command(workspace, "dvc", "plots", "show", "--json").stdout)
    assert len(shown["data"]) == 3
    assert not shown.get("errors")


def test_a_second_repro_runs_nothing(workspace):
    assert repro(workspace) == []


def flow_count(folder):
    with closing(sqlite3.connect(folder / ".prefect/prefect.db")) as database:
        return database.execute("select count(*) from flow_run").fetchone()[0]


def test_a_run_with_nothing_to_do_starts_no_flow_and_says_what_the_registry_holds(
    workspace, tmp_path
):
    folder = shutil.copytree(workspace, tmp_path / "copy", symlinks=True)
    promote(1, folder)
    done = command(folder, "gazeline", "run")
    assert done.stderr == f"{FIRST_LINE}Every stage is up to date\n"
    assert json.loads((folder / "mlruns/decision.json").read_text())["champion"] == 1
    assert flow_count(folder) == flow_count(workspace)

    MlflowStore(folder).client.delete_model_version("gazeline", "1")
    assert "deleted. There is no champion." in command(folder, "gazeline", "run").stdout


@pytest.mark.slow
def test_an_edited_flow_runs_even_if_no_stage_is_stale(workspace, tmp_path):
    folder = shutil.copytree(workspace, tmp_path / "copy", symlinks=True)
    with (folder / "flows/run.py").open("a") as flow:
        flow.write("    print('My own step')\n")
    done = command(folder, "gazeline", "run")
    assert "My own step" in done.stdout
    assert flow_count(folder) == flow_count(workspace) + 1


@pytest.mark.slow
def test_a_lost_mlflow_store_is_begun_again_by_publishing_alone(workspace, tmp_path):
    folder = shutil.copytree(workspace, tmp_path / "copy", symlinks=True)
    (folder / "mlruns/mlflow.db").unlink()
    done = command(folder, "gazeline", "run")
    assert "evaluate\n  up to date" in done.stderr
    [(_, children)] = mlflow_runs(folder)[1]
    assert len(children) == 4


@pytest.mark.slow
def test_a_fresh_run_by_plain_dvc_from_the_wheel_gives_the_same_bytes(
    workspace, tmp_path, wheel, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(wheel))
    command(tmp_path, "gazeline", "init", ".")
    set_params(tmp_path / "params.yaml", TINY)
    assert len(repro(tmp_path)) == 20
    assert repro(tmp_path) == []
    for path in (
        "outputs/predictions.parquet",
        "outputs/model/model.safetensors",
        "outputs/model/card.json",
        "reports/report.html",
    ):
        assert (tmp_path / path).read_bytes() == (workspace / path).read_bytes()


@pytest.mark.slow
def test_a_refinement_param_retrains_nothing_and_mlflow_is_whole_and_not_doubled(workspace):
    try:
        set_params(workspace / "params.yaml", {"train_pt.steps": 5})
        assert set(repro(workspace)) == {"train_pt", "transform", "evaluate", "publish"}
    finally:
        set_params(workspace / "params.yaml", TINY)
        repro(workspace)
    client, [(first, _), (second, children)] = mlflow_runs(workspace)
    assert second.data.metrics["error_deg.initial"] == first.data.metrics["error_deg.initial"]
    assert second.data.metrics["error_deg.pt"] != first.data.metrics["error_deg.pt"]
    assert "`train_pt.steps` went from `2` to `5`" in second.data.tags["mlflow.note.content"]
    assert len(children) == 4
    assert len(client.get_metric_history(children["fold 0"].info.run_id, "gaze_loss")) == 3
    assert len(client.search_model_versions()) == 2


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("training/losses.py", {"pretrain", "train", "train_final", "publish"}),
        ("refinement/validity.py", {"calibrate", "transform", "publish"}),
        ("cli/printing.py", {"publish"}),
    ],
)
def test_edited_code_makes_only_its_stages_stale(workspace, tmp_path, file, stale):
    copy = shutil.copytree(workspace, tmp_path / "copy", ignore=shutil.ignore_patterns("tmp"))
    package = (copy / "src/gazeline").rename(tmp_path / "installed")
    (copy / "src/gazeline").symlink_to(package)
    with (package / file).open("a") as source:
        source.write("# edited\n")
    status = json.loads(command(copy, "dvc", "status", "--json").stdout)
    assert {stage.split("@")[0] for stage in status} == stale


@pytest.mark.slow
def test_the_ablation_adds_models_to_the_report_and_mlflow_and_tracks_their_code(
    workspace, tmp_path
):
    folder = shutil.copytree(workspace, tmp_path / "copy", symlinks=True)
    (folder / "mine.py").write_text(OWN_NETWORK.replace("return gaze", "return gaze.T"))
    for name, message in (("mine:Net", "must return"), ("hng", "No model 'hng'")):
        refused = command(folder, "gazeline", "ablate", name, check=False)
        (line,) = refused.stderr.removeprefix(FIRST_LINE).splitlines()
        assert refused.returncode == 2
        assert message in line
    assert "mine" not in (folder / "params.yaml").read_text()

    (folder / "mine.py").write_text(OWN_NETWORK)
    other = {"dataset": "table", "path": str(write_crops(tmp_path / "crops", people=2, frames=3))}
    set_params(folder / "params.yaml", {"test_on": {"other": other}})
    done = command(folder, "gazeline", "ablate", "mine:Net,train.epochs=2", "--seeds", 2)
    assert "train@0\n  up to date" in done.stderr
    ablation = json.loads((folder / "reports/metrics.json").read_text())["ablation"]
    key = "mine-Net-train-epochs-2"
    assert list(ablation["models"]) == ["hgn_uncertainty", key]
    for comparison in (ablation, ablation["cross_dataset"]["other"]):
        mine = comparison["models"][key]
        assert (mine["seeds"], mine["sd_deg"] > 0) == ([0, 1], True)
        for shown in (done.stdout, (folder / "reports/report.html").read_text()):
            assert f"{mine['difference_deg']:+.2f}°" in shown
    assert len(pl.read_csv(folder / "reports/plots/ablation/table.csv")) == 4

    tables = ["outputs/predictions.parquet", f"work/predict/ablation/{key}.parquet"]
    paired = json.loads(command(folder, "gazeline", "evaluate", *tables, "--json").stdout)
    own_deg, mine_deg = (scores["seed_errors_deg"] for scores in ablation["models"].values())
    assert paired["error_deg"]["initial"]["difference"] == pytest.approx(mine_deg[0] - own_deg[0])
    runs = {
        (run.data.params["model.name"], int(run.data.params["seed"])): (run, children)
        for run, children in mlflow_runs(folder)[1]
    }
    for name, errors_deg in (("hgn_uncertainty", own_deg), ("mine:Net", mine_deg)):
        logged_deg = [runs[name, seed][0].data.metrics["error_deg.initial"] for seed in (0, 1)]
        assert logged_deg == pytest.approx(errors_deg)
    run, children = runs["mine:Net", 0]
    assert run.data.params["train.epochs"] == "2"
    assert f"{key}, fold 1" in children

    (folder / "mine.py").write_text(OWN_NETWORK + "# edited")
    stale = json.loads(command(folder, "dvc", "status", "--json").stdout)
    assert set(stale) == {f"ablate@{key}", f"ablate@{key}-repeat-1"}


@pytest.mark.slow
def test_the_model_predicts_a_dataset_and_replaces_files_only_when_forced(workspace, tmp_path):
    crops = write_crops(tmp_path / "crops", people=2, frames=3)
    shutil.copytree(workspace / "outputs/model", tmp_path / "model")
    predict = ("gazeline", "predict", crops, "--model", "model", "--dataset", "table", "-o")
    assert "only synthetic eyes" in command(tmp_path, *predict, "out.csv").stderr
    table = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert table["person"].to_list() == ["000"] * 6 + ["001"] * 6
    assert {"yaw_deg", "sigma_yaw_deg", "quality", "true_yaw_deg", "valid"} <= set(table.columns)
    command(tmp_path, "gazeline", "export", "model", "-o", "model.onnx")
    for model in ("model", "model.onnx"):
        arguments = ("refine", "out.csv", "--reference", model, "-onew.csv", "--force")
        assert "cross-validated people" in command(tmp_path, "gazeline", *arguments).stdout
    arguments = ("predict", crops / "eyes", "--model", "model.onnx", "-o", "faces.csv")
    assert "--allow-synthetic" in command(tmp_path, "gazeline", *arguments, check=False).stderr
    assert "Refined" in command(tmp_path, "gazeline", "evaluate", "new.csv").stdout

    assert "--force" in command(tmp_path, *predict, "out.csv", check=False).stderr
    command(tmp_path, *predict, "out.csv", "--force")
    refused = command(tmp_path, *predict, crops / "samples.csv", "--force", check=False)
    assert "never replaced" in refused.stderr


@pytest.mark.slow
def test_a_version_is_promoted_by_hand_and_used_by_its_uri(workspace, tmp_path):
    folder = shutil.copytree(workspace, tmp_path / "copy", symlinks=True)
    assert "1 (champion)" in command(folder, "gazeline", "promote", 1).stdout
    crops, uri = write_crops(tmp_path / "crops", people=1, frames=2), "models:/gazeline@champion"
    command(folder, "gazeline", "predict", crops, "--dataset=table", "--model", uri, "-o", "a.csv")
    command(folder, "gazeline", "refine", "a.csv", "--reference", uri, "-o", "b.csv")
    assert len(pl.read_csv(folder / "b.csv")) == 4


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.slow
def test_unityeyes_output_feeds_training(tmp_path, request, real):
    if real:
        folder = request.getfixturevalue("shared") / "unityeyes"
    else:
        folder = write_unityeyes(tmp_path / "imgs", [(0.1 * n, -0.1) for n in range(4)])
    source = {
        "source": "unityeyes",
        "path": str(folder),
        "pitch_deg": [-60, 60],
        "yaw_deg": [-60, 60],
    }
    workspace = tiny_workspace(
        tmp_path / "ws", **{f"synthesize.{key}": value for key, value in source.items()}
    )
    assert {"synthesize", "pretrain", "train"} <= set(repro(workspace, "train@0"))
    store = Store(workspace / "work/synthetic")
    assert (store.source.name, len(store)) == ("unityeyes", 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["train.epoch=1"], "train.epoch is not a param"),
        (["normalize.dataset=table", "normalize.path=gone"], "gone is not a folder"),
        (["preset=full"], "gazeline init --preset"),
        pytest.param(["split.folds=7"], "7 folds need 7 people or more", marks=pytest.mark.slow),
    ],
)
def test_a_mendable_fault_is_one_message_and_no_training(tmp_path, changes, message):
    options = [word for change in changes for word in ("--set", change)]
    done = command(tiny_workspace(tmp_path), "gazeline", "run", *options, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.lower().count("error") == 1
    assert message in done.stderr.splitlines()[-1]
    assert not (tmp_path / "work/synthetic").exists()


def test_a_proxy_is_not_asked_for_a_local_prefect_server_and_a_dead_one_is_named(
    tmp_path, monkeypatch
):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as proxy:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/api")
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "example.org")
        done = command(tiny_workspace(tmp_path), "gazeline", "run", check=False)
        assert not select.select([proxy], [], [], 0)[0]
    (line,) = done.stderr.removeprefix(FIRST_LINE).splitlines()
    assert "unset PREFECT_API_URL" in line


@pytest.mark.slow
def test_ctrl_c_stops_everything_cleanly_and_keeps_the_checkpoint(tmp_path):
    tiny_workspace(tmp_path, **{"pretrain.epochs": 10_000})
    # A test run in the background inherits an ignored SIGINT; a terminal's commands do not.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([BIN / "gazeline", "run"], **options) as run:
        signal.signal(signal.SIGINT, inherited)
        # The training is interrupted just as it opens its live run.
        until(lambda: run.poll() is not None or (tmp_path / "mlruns/mlflow.db").exists())
        os.killpg(run.pid, signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130
    assert any(tmp_path.glob("work/checkpoints/pretrain/*.safetensors"))
    (live,) = MlflowStore(tmp_path).search("")
    assert (live.info.run_name, live.info.status) == ("pretrain", "FAILED")
    with closing(sqlite3.connect(tmp_path / ".prefect/prefect.db")) as database:
        assert database.execute("select state_type from flow_run").fetchall() == [("FAILED",)]


def test_plain_dvc_refuses_a_late_stages_param_before_any_work(tmp_path):
    path = tiny_workspace(tmp_path) / "params.yaml"
    path.write_text(path.read_text().replace("min_gain: 0.05", "min_gain: 7"))
    assert "transform.min_gain is 7" in command(tmp_path, "dvc", "repro", check=False).stderr
    assert not (tmp_path / "work/samples").exists()
