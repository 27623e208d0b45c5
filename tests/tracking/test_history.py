import signal
import socket

import pytest

from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.tracking.history import TRAINING_KEY, MlflowStore
from gazeline.tracking.live import live_curve


def test_a_curve_is_live_and_a_resumed_one_repeats_nothing(tiny):
    curve = [{"epoch": epoch, "gaze_loss": 1 / epoch} for epoch in (1, 2, 3)]
    history = MlflowStore()

    def seen():
        (run,) = history.find(TRAINING_KEY, "key")
        logged = history.client.get_metric_history(run.info.run_id, "gaze_loss")
        return run.info.status, [metric.step for metric in logged]

    class PressesCtrlC(list):
        def __getitem__(self, epochs):
            signal.raise_signal(signal.SIGINT)
            return super().__getitem__(epochs)

    def interrupted():
        with live_curve("0", after_s=0) as report:
            report("key", curve[:1])
            assert seen() == ("RUNNING", [1])
            report("key", PressesCtrlC(curve[:2]))

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    signal.signal(signal.SIGINT, inherited)
    assert seen() == ("FAILED", [1, 2])  # Ctrl-C waits for the epoch that is being logged
    with live_curve("0", after_s=0) as report:
        report("key", curve)
    assert seen() == ("FINISHED", [1, 2, 3])


def test_training_goes_on_without_its_server(tiny, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        set_params(layout.PARAMS, {"tracking.uri": f"http://127.0.0.1:{closed.getsockname()[1]}"})
        with live_curve("0", after_s=0) as report:
            for epoch in (1, 2):
                report("key", [{"epoch": epoch}])
    assert capsys.readouterr().err.count("MLflow cannot be reached") == 1


def test_a_short_training_leaves_its_curve_to_publishing(tiny):
    with live_curve("0", after_s=3600) as report:
        report("key", [{"epoch": 1}])
    assert not layout.MLFLOW_DATABASE.exists()
