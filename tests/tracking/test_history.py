import pytest

from gazeline.tracking.history import TRAINING_KEY, History
from gazeline.tracking.live import live_curve


def test_a_curve_is_live_and_a_resumed_one_repeats_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    curve = [{"epoch": epoch, "gaze_loss": 1 / epoch} for epoch in (1, 2, 3)]
    history = History()

    def seen():
        (run,) = history.find(TRAINING_KEY, "key")
        logged = history.client.get_metric_history(run.info.run_id, "gaze_loss")
        return run.info.status, [metric.step for metric in logged]

    def interrupted():
        with live_curve("0") as report:
            report("key", curve[:1])
            assert seen() == ("RUNNING", [1])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert seen() == ("FAILED", [1])
    with live_curve("0") as report:
        report("key", curve)
    assert seen() == ("FINISHED", [1, 2, 3])
