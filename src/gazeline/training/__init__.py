"""Train the gaze networks.

So that it runs on a bare GPU node, this package needs only torch, NumPy, pyarrow, OpenCV and
safetensors.
"""
