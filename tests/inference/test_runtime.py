import onnx
import pytest
from support import command

from gazeline.errors import GazelineError
from gazeline.inference.runtime import OnnxModel


def test_a_damaged_foreign_or_newer_file_gets_one_message(exported, tmp_path):
    whole, path = exported.read_bytes(), tmp_path / "model.onnx"
    middle = len(whole) // 2
    for content in (
        b"",
        b"<html>",
        whole[:middle],
        whole[:middle] + bytes(64) + whole[middle + 64 :],
    ):
        path.write_bytes(content)
        with pytest.raises(GazelineError, match=r"model\.onnx is damaged"):
            OnnxModel(path)
    model = onnx.load(exported)
    for facts, message in (({}, "no gazeline model"), ({"gazeline.format_version": "99"}, "newer")):
        onnx.helper.set_model_props(model, facts)
        onnx.save(model, path)
        with pytest.raises(GazelineError, match=message):
            OnnxModel(path)


def test_models_run_without_torch_and_without_usage_reports(exported, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = f"""
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        if "ORT_DISABLE_TELEMETRY" not in os.environ:
            os._exit(1)
sys.addaudithook(watch)
import gazeline.inference.predict, gazeline.inference.calibration, gazeline.inference.dataset
gazeline.inference.runtime.OnnxModel({str(exported)!r})
gazeline.inference.runtime.OnnxModel({str(exported.with_name("model"))!r})
gazeline.inference.runtime.OnnxModel()
gazeline.export_model("shipped", "shipped.onnx")
print("torch" in sys.modules)"""
    OnnxModel(exported.with_name("model"))  # only a folder's first use needs torch
    assert command(tmp_path, "python", "-c", script).stdout.split() == ["1", "False"]


def test_the_stages_that_predict_on_a_store_need_no_onnx_runtime(tmp_path):
    script = "import sys, gazeline.inference.store; print('onnxruntime' in sys.modules)"
    assert command(tmp_path, "python", "-c", script).stdout == "False\n"
