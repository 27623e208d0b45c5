"""Training. It imports only torch, numpy, pyarrow, OpenCV and safetensors, for bare GPU nodes."""
