"""Running pipelines in tests, and seeing what they did."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from support import BIN, shell_environment

from gazeline.pipeline import calibrate, normalize, predict, split, synthesize, train_pt, transform
from gazeline.tracking.history import MlflowStore
from gazeline.training.jobs import train


def run_folds(params, *folds):
    """The stages' functions, in order, without DVC."""
    for stage in (normalize, split, synthesize):
        stage.run(params)
    for key in params.train_on:
        normalize.run(params, key)
    train("pretrain", params)
    predict.run(params, "pretrain")
    for fold in folds:
        train(fold, params)
        for stage in (predict, calibrate, train_pt, transform):
            stage.run(params, fold)


def until(condition, seconds=400):
    deadline_s = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.1)
    return result


def working_in(folder):
    return [x for x in psutil.process_iter(["cwd", "cmdline"]) if x.info["cwd"] == str(folder)]


def wait_until_idle(folder):
    """A process that has been killed takes a moment to go."""
    until(lambda: not working_in(folder), seconds=60)


def running_stages(folder):
    """Each running stage's process, by its script and arguments. Its forks are left out."""
    stages = {}
    for process in working_in(folder):
        arguments = " ".join((process.info["cmdline"] or [])[1:])
        if arguments.startswith("stages/"):
            stages.setdefault(arguments, process)
    return stages


@contextmanager
def started(folder, *arguments, program="gazeline"):
    """Yield the process, and a function that gives its standard error so far."""
    log = folder.with_name(f"{folder.name}-{program}.log")
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with log.open("w") as file:
        options = {"cwd": folder, "stderr": file, "stdout": file, "start_new_session": True}
        options["env"] = shell_environment(activated=program != "gazeline")
        process = subprocess.Popen([BIN / program, *map(str, arguments)], **options)
    signal.signal(signal.SIGINT, inherited)
    try:
        yield process, log.read_text
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def first_answer(method, address, **options):
    """Ask a server that is starting, until it answers."""

    def ask():
        with suppress(httpx.ConnectError):
            return httpx.request(method, address, trust_env=False, timeout=120, **options)
        return None

    return until(ask)


def git(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def mlflow_runs(folder):
    """The client, and each parent run, oldest first, with its children by name."""
    history = MlflowStore(folder)
    runs = history.client.search_runs([history.experiment_id], order_by=["start_time"])
    assert {run.info.status for run in runs} == {"FINISHED"}

    def under(parent_id):
        return [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent_id]

    parents = [(x, {run.info.run_name: run for run in under(x.info.run_id)}) for x in under(None)]
    assert sum(1 + len(children) for _, children in parents) == len(runs)
    return history.client, parents


_WATCHER = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    host = "127.0.0.1" if host in ("localhost", "::1") else host
    with open({log!r}, "a") as log:
        print(host, file=log)
    if host != "127.0.0.1":
        raise OSError("stopped before it left the process")

sys.addaudithook(watch)
"""


@contextmanager
def watching_sockets(folder):
    """Every Python started in this block logs the hosts that it asks for, and is stopped.

    Only loopback is let through. Tools go quiet under CI, so they are not told of it.
    """
    (folder / "watcher").mkdir()
    (folder / "watcher/sitecustomize.py").write_text(_WATCHER.format(log=str(folder / "hosts.log")))
    told = ("CI", "GITHUB_", "PYTEST_", "DO_NOT_TRACK", "DVC_NO_", "MLFLOW_", "PREFECT_")
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith(told) or "proxy" in name.lower()
        ]:
            patch.delenv(name)
        patch.setenv("PYTHONPATH", str(folder / "watcher"), prepend=os.pathsep)
        yield
