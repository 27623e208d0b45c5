"""From a saved model, and a dataset or whole frames, to gaze."""

import os

# ONNX Runtime reports usage unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
