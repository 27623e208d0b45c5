"""Months in a few minutes: schedules, crashes, rebuilds and other machines, with real servers."""

import json
import os
import queue
import shutil
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import polars as pl
import psutil
import pytest
from running import (
    git,
    mlflow_runs,
    running_stages,
    started,
    until,
    wait_until_idle,
    watching_sockets,
    working_in,
)
from support import ROOT, TINY, command, write_crops

from gazeline.files import read_json
from gazeline.machine import core_count, reserve_port
from gazeline.orchestration.lock import workspace_lock
from gazeline.storage.params import set_params
from gazeline.tracking.registry import list_models
from gazeline.workspace.create import init_workspace

pytestmark = pytest.mark.slow

# Just enough to beat predicting the mean.
LEARNS = TINY | {
    "synthesize.count": 900,
    "synthesize.pitch_deg": [-26, 10],
    "synthesize.yaw_deg": [-28, 28],
    "model.width": 8,
    "model.decoder_width": 16,
    "pretrain.epochs": 5,
    "pretrain.batch_size": 32,
    "gate.tolerance_deg": 1,
}
OUTPUTS = ("outputs/predictions.parquet", "outputs/model/model.safetensors", "reports/report.html")


def fresh(folder):
    """A workspace whose seventh person has not arrived yet."""
    crops = write_crops(folder / "crops", people=7, frames=20)
    (crops / "samples.csv").rename(folder / "everyone.csv")
    everyone = pl.read_csv(folder / "everyone.csv", infer_schema=False)
    everyone.remove(person="006").write_csv(crops / "samples.csv")
    init_workspace(folder, "table", crops)
    set_params(folder / "params.yaml", LEARNS)
    return folder


def outputs(folder):
    return [(folder / path).read_bytes() for path in OUTPUTS]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The first of xdist's workers to need it runs it for all, so no test may write to it."""
    own = tmp_path_factory.getbasetemp()
    home = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    link = home / "finished"
    with workspace_lock(home, wait=True, lock="finished.lock"):
        if not link.exists():
            folder = fresh(tmp_path_factory.mktemp("finished") / "ws")
            assert "Version 1 was promoted" in command(folder, "gazeline", "run").stdout
            link.symlink_to(folder)
    return link.resolve()


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy", symlinks=True)


@pytest.fixture
def webhook(monkeypatch):
    messages = queue.SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("GAZELINE_WEBHOOK", f"http://127.0.0.1:{server.server_port}/hook")
        yield messages
        server.shutdown()


def test_a_schedule_fires_by_itself_and_promotes_only_what_is_no_worse(copy, webhook):
    port = reserve_port()
    options = ("--interval=15s", "--settle=1s", "--timezone=Asia/Tokyo", f"--port={port}")

    def completed():
        only = {"flow_runs": {"state": {"type": {"any_": ["COMPLETED"]}}}}
        address = f"http://127.0.0.1:{port}/api/flow_runs/filter"
        runs = httpx.post(address, json=only, trust_env=False, timeout=60).json()
        time.sleep(1)
        return [run for run in runs if run["auto_scheduled"]]

    def decided(version):
        until(lambda: read_json(copy / "mlruns/decision.json")["version"] == version)
        return [model["version"] for model in list_models(copy) if model["champion"]]

    with watching_sockets(copy.parent), started(copy, "schedule", *options) as (server, said):
        until(lambda: "Serving" in said() or server.poll())
        until(completed)
        assert "kept epoch" not in said()
        assert said().count("up to date") >= 20

        # Each edit is made between two runs, since a run that saw half of one would end otherwise.
        with workspace_lock(copy, wait=True):
            shutil.copyfile(copy / "everyone.csv", copy / "crops/samples.csv")
        assert decided(2) == [2]
        message = webhook.get(timeout=400)
        assert (message["event"], message["version"], message["shared_samples"]) == (
            "promoted",
            2,
            240,
        )

        crippled = {"pretrain.learning_rate": 1e-9, "train.learning_rate": 1e-9}
        with workspace_lock(copy, wait=True):
            set_params(copy / "params.yaml", crippled)
        assert decided(3) == [2]
        assert webhook.empty()

        with workspace_lock(copy, wait=True):
            (copy / "crops/samples.csv").write_text("image,eye\n")
        assert "lacks the column person" in webhook.get(timeout=400)["text"]
        os.killpg(server.pid, signal.SIGINT)
        server.wait()
        wait_until_idle(copy)
    assert set((copy.parent / "hosts.log").read_text().split()) == {"127.0.0.1"}


def test_a_sigkill_in_each_kind_of_stage_changes_nothing(finished, tmp_path, rng):
    folder = fresh(tmp_path / "ws")
    stages = command(folder, "dvc", "stage", "list", "--name-only").stdout.split()
    # The first moment is Prefect's start. Of stages that share a script, one is enough.
    repeats = ("link", "@1", "predict_pretrained")
    moments = ["", *(stage for stage in stages if not stage.endswith(repeats))]
    assert len(moments) == 14
    resumable = set()

    def check_resumed(said):
        for stage in resumable:
            before, kept, _ = said.partition(f"[{stage}]  kept epoch")
            assert not kept or f"[{stage}]  resuming after epoch" in before

    for moment in moments:
        with started(folder, "run") as (run, said):
            until(lambda: not moment or f"{moment}\n" in said() or run.poll() is not None)  # noqa: B023
            if moment == "pretrain":
                until(lambda: any(folder.glob("work/checkpoints/pretrain/*.safetensors")))
            time.sleep(rng.uniform(0, 3))
            kill = os.kill if rng.uniform() < 0.5 else os.killpg
            if run.poll() is None:  # a fast machine may have finished the last stage
                kill(run.pid, signal.SIGKILL)
            assert run.wait() in (-signal.SIGKILL, 0), said()
            wait_until_idle(folder)
            check_resumed(said())
        names = {path.parent.name for path in folder.glob("work/checkpoints/*/*.safetensors")}
        resumable = {
            {"pretrain": "pretrain", "final": "train_final"}.get(x, f"train@{x}") for x in names
        }

    check_resumed(command(folder, "gazeline", "run").stderr)
    assert outputs(folder) == outputs(finished)
    client, [(_, children)] = mlflow_runs(folder)
    curve = client.get_metric_history(children["pretrain"].info.run_id, "gaze_loss")
    assert (len(children), len(curve), len(client.search_model_versions())) == (4, 5, 1)
    assert command(folder, "dvc", "status", "--json").stdout.strip() == "{}"


def test_a_killed_stage_is_retried_and_bad_input_is_not(copy):
    set_params(copy / "params.yaml", {"transform.min_gain": 0.2})
    with started(copy, "run") as (run, said):
        until(lambda: running_stages(copy).get("stages/transform.py 0")).kill()
        assert run.wait() == 0, said()
    assert said().count("transform@0\n") == 2
    (copy / "folds.csv").write_text("person,fold\n000,0.5\n")
    refused = command(copy, "gazeline", "run", "--set", "split.validation_share=0.3", check=False)
    assert (refused.returncode, refused.stderr.count("split\n")) == (2, 1)


def test_a_past_model_is_rebuilt_after_the_data_has_grown(copy, tmp_path):
    shutil.copyfile(copy / "everyone.csv", copy / "crops/samples.csv")
    set_params(copy / "params.yaml", {"seed": 1})
    shown = command(copy, "gazeline", "reproduce", 1, tmp_path / "again").stdout
    assert "same      work/final\n" in shown
    assert outputs(copy)[1] == (tmp_path / "again/work/final/model.safetensors").read_bytes()


def test_dvcs_own_commands_work_and_neither_git_nor_the_remote_gets_a_face(copy, tmp_path):
    command(copy, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    git(copy, "add", "--all")
    git(copy, "commit", "--message", "First run")
    command(copy, "dvc", "push")
    faces = {path.read_bytes() for path in copy.glob("work/samples/main/*.u8")}
    assert not faces & {path.read_bytes() for path in (tmp_path / "remote").glob("files/*/*/*")}

    git(tmp_path, "clone", "--quiet", copy, "clone")
    command(tmp_path / "clone", "dvc", "pull")
    assert outputs(tmp_path / "clone") == outputs(copy)
    shutil.copytree(copy / "crops", tmp_path / "clone/crops")
    assert "epoch" not in command(tmp_path / "clone", "gazeline", "run").stderr

    git(copy, "config", "user.name", "test")
    git(copy, "config", "user.email", "test@example.org")
    command(copy, "dvc", "exp", "run", "--name", "trial", "--set-param", "train_pt.steps=5")
    assert "error_deg.pt" in command(copy, "dvc", "metrics", "diff").stdout
    (reference,) = git(copy, "for-each-ref", "--format=%(refname)", "refs/exps/*/*/trial").split()
    committed = git(copy, "ls-tree", "-r", "--name-only", reference).split()
    assert not [
        name for name in committed if name.startswith(("crops", "work/samples", "reports/eyes"))
    ]
    assert [model["champion"] for model in list_models(copy)] == [True, False]


def test_experiments_in_a_copy_or_a_queue_are_logged_by_name_and_never_promoted(copy):
    git(copy, "config", "user.name", "test")
    git(copy, "config", "user.email", "test@example.org")
    git(copy, "add", "--all")
    git(copy, "commit", "--message", "First run")
    before = outputs(copy)
    run = ("dvc", "exp", "run", "--set-param")
    aside = command(copy, *run, "transform.min_history=500", "--temp", "--name=aside")
    assert "kept epoch" not in aside.stderr
    command(copy, *run, "train_pt.steps=5", "--queue", "--name=queued")
    command(copy, "dvc", "exp", "run", "--run-all")
    command(copy, "dvc", "queue", "stop", "--kill")
    until(lambda: not working_in(copy))

    models = [(model.get("experiment"), model["champion"]) for model in list_models(copy)]
    assert models == [(None, True), ("aside", False), ("queued", False)]
    assert [run.info.run_name for run, _ in mlflow_runs(copy)[1]][1:] == ["aside", "queued"]
    assert {"aside", "queued"} <= set(
        command(copy, "dvc", "exp", "list", "--name-only").stdout.split()
    )
    assert outputs(copy) == before


def test_changed_labels_wait_for_a_person_and_a_run_says_what_the_registry_holds(copy, webhook):
    labels = copy / "crops/samples.csv"
    true_labels = labels.read_bytes()
    table = pl.read_csv(labels, schema_overrides={"person": pl.String, "frame": pl.String})
    table.with_columns(pl.col("true_pitch_deg") + 3).write_csv(labels)
    (copy / "outputs/model/gaze.onnx").write_text("mine")
    said = command(copy, "gazeline", "run").stdout
    assert "have changed, by 3.00° on average" in said
    assert "gazeline promote 2\nThe champion is version 1." in said
    assert webhook.get(timeout=10)["event"] == "needs_review"
    assert (copy / "rescued/outputs/model/gaze.onnx").read_text() == "mine"

    command(copy, "gazeline", "promote", 2)
    assert (
        "version 2, which was made the champion by hand" in command(copy, "gazeline", "run").stdout
    )
    labels.write_bytes(true_labels)
    said = command(copy, "gazeline", "run").stdout
    assert "version 1, which is no longer the champion. The champion is version 2." in said
    assert len(list_models(copy)) == 2
    assert webhook.empty()


def test_two_ray_workers_give_a_local_runs_bytes(finished, tmp_path):
    pytest.importorskip("prefect_ray")
    folder, most = fresh(tmp_path / "ws"), 0
    with watching_sockets(tmp_path), started(folder, "run", "--set", "parallel=ray") as (run, said):
        while run.poll() is None:
            most = max(most, len(running_stages(folder)))
            time.sleep(0.5)
    assert run.returncode == 0, said()
    assert most >= min(2, core_count())  # which stages meet is Ray's choice
    assert outputs(folder) == outputs(finished)
    assert command(folder, "dvc", "status", "--json").stdout.strip() == "{}"
    assert set((tmp_path / "hosts.log").read_text().split()) == {"127.0.0.1"}
    assert len(mlflow_runs(folder)[1]) == 1
    wait_until_idle(folder)


def test_a_fold_trains_on_two_devices_under_dvc(tmp_path):
    init_workspace(tmp_path)
    set_params(tmp_path / "params.yaml", TINY | {"compute.devices": 2, "compute.threads": 1})
    addresses = set()
    with started(tmp_path, "repro", "train@0", program="dvc") as (process, log):
        while process.poll() is None:
            ours = {x.pid for x in working_in(tmp_path)}
            sockets = (x for x in psutil.net_connections() if x.status == psutil.CONN_LISTEN)
            addresses |= {x.laddr.ip for x in sockets if x.pid in ours}
            time.sleep(0.1)
    assert (process.returncode, log().count("kept epoch")) == (0, 2), log()
    assert addresses == {"127.0.0.1"}
    assert command(tmp_path, "dvc", "status", "--json", "train@0").stdout.strip() == "{}"


def test_a_run_is_published_once_its_mlflow_server_is_back(copy, tmp_path):
    port = reserve_port()
    changes = {"tracking.uri": f"http://127.0.0.1:{port}", "train.epochs": 2}
    set_params(copy / "params.yaml", changes)
    failed = command(copy, "dvc", "repro", check=False)
    assert "MLflow failed" in failed.stderr
    assert "Traceback" not in failed.stderr

    (tmp_path / "server").mkdir()
    options = (
        "--host=127.0.0.1",
        f"--port={port}",
        "--workers=1",
        "--backend-store-uri=sqlite:///a.db",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        with started(tmp_path / "server", "server", *options, program="mlflow") as (_, said):
            until(lambda: "startup complete" in said())
            done = command(copy, "gazeline", "run")
            assert "epoch" not in done.stderr
            assert "Version 1 was promoted" in done.stdout
            [(_, children)] = mlflow_runs(copy)[1]
            assert children["fold 0"].data.metrics["epoch"] == 2
            command(copy, "gazeline", "forget", "003", "--yes")
            assert not list_models(copy)
    assert not list((tmp_path / "server").rglob("*.safetensors"))


def test_an_install_from_git_runs_and_its_upgrade_reruns_what_changed(tmp_path, monkeypatch):
    source = tmp_path / "source"
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, source / name)
    git(source, "init")

    def install():
        git(source, "add", "--all")
        git(source, "commit", "--message", "Release")
        alone = ("--no-deps", "--no-build-isolation", "--no-index", "--upgrade")
        command(tmp_path, "pip", "install", *alone, "--target=site", f"git+{source.as_uri()}")

    install()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    command(tmp_path, "gazeline", "init", "ws")
    set_params(tmp_path / "ws/params.yaml", TINY)
    command(tmp_path / "ws", "gazeline", "run")
    assert (tmp_path / "ws/src/gazeline").resolve() == tmp_path / "site/gazeline"
    with (source / "src/gazeline/evaluation/pages/figures.py").open("a") as file:
        file.write("# upgraded\n")
    install()
    assert list(json.loads(command(tmp_path / "ws", "dvc", "status", "--json").stdout)) == [
        "evaluate",
        "publish",
    ]
    command(tmp_path / "ws", "gazeline", "run")
    assert len(list_models(tmp_path / "ws")) == 1
    _, [_, (again, _)] = mlflow_runs(tmp_path / "ws")
    assert again.info.run_name.startswith("v1 again")
    assert "gazeline's code changed" in again.data.tags["mlflow.note.content"]
