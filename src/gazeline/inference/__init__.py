"""This package runs a saved model on video, pictures, cameras and datasets."""

import os

# ONNX Runtime reports usage unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
