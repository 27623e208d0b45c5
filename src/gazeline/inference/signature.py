"""What the writer and the reader of an ONNX model agree on."""

INPUTS = ["patches", "is_right"]
OUTPUTS = ["gaze_deg", "sigma_deg", "landmarks_px"]
METADATA_PREFIX = "gazeline."  # then a key of the card, with its value as JSON
WEIGHTS_HASH = "weights_sha256"
