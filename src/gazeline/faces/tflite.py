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
    """This network has one input. Each call uses one core, and threads may call it side by side."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        # LiteRT announces its kernels there, once in a process, and has no switch for that.
        with _without_stderr():
            first = self._new_interpreter()
        self._idle = [first]  # an interpreter serves one call at a time
        (self._input,) = (each["index"] for each in first.get_input_details())
        self._outputs = {each["name"]: each["index"] for each in first.get_output_details()}

    def run(self, image: Floats, *outputs: str) -> list[Floats]:
        """Return the named outputs for an (H, W, 3) image, without their batch axis."""
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._new_interpreter()
        interpreter.set_tensor(self._input, np.asarray(image[None], np.float32))
        interpreter.invoke()
        results = [interpreter.get_tensor(self._outputs[name])[0] for name in outputs]
        self._idle.append(interpreter)
        return results

    def _new_interpreter(self) -> Interpreter:
        interpreter = Interpreter(model_content=self._content, num_threads=1)
        interpreter.allocate_tensors()
        return interpreter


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
