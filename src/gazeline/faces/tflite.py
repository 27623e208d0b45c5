"""This module runs a TensorFlow Lite network on one image, with LiteRT.

LiteRT gives the same answers as OpenCV's `dnn` module, in well under half the time.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from gazeline.geometry.angles import Floats

_STDERR = 2
_STDERR_LOCK = threading.Lock()  # a dataset's readers load their networks side by side


class TfliteNetwork:
    """This network has one input, and uses one core. Call it from one thread at a time."""

    def __init__(self, content: bytes) -> None:
        self._interpreter = Interpreter(model_content=content, num_threads=1)
        with _without_stderr():  # LiteRT announces its kernels there, and has no switch for that
            self._interpreter.allocate_tensors()
        (self._input,) = (each["index"] for each in self._interpreter.get_input_details())
        self._outputs = {x["name"]: x["index"] for x in self._interpreter.get_output_details()}

    def run(self, image: Floats, *outputs: str) -> list[Floats]:
        """Return the named outputs for an (H, W, 3) image, without their batch axis."""
        self._interpreter.set_tensor(self._input, np.asarray(image[None], np.float32))
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(self._outputs[name])[0] for name in outputs]


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Discard what a library writes straight to the standard error's file descriptor."""
    with _STDERR_LOCK, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        stderr = os.dup(_STDERR)
        try:
            os.dup2(nowhere.fileno(), _STDERR)
            yield
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)
