"""Read MATLAB's classic .mat files, in which MPIIGaze keeps its images and calibrations."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeline.media.paths import damaged, require_file, require_size


def read_matlab(path: Path) -> dict[str, Any]:
    """Return a file's variables, with structs as dicts and without axes of length one."""
    import scipy.io  # noqa: PLC0415 (the light install lacks it)

    require_size(path, require_file(path).stat().st_size)
    try:
        variables: dict[str, Any] = scipy.io.loadmat(path, simplify_cells=True)
    except Exception:  # SciPy raises nearly every kind of error on a broken file.
        raise damaged(path) from None
    return variables


def matlab_array(variables: Any, name: str, shape: tuple[int, ...], path: Path) -> NDArray[Any]:
    """Return one array of finite numbers from the result of `read_matlab`.

    Args:
        variables: What `read_matlab` returned.
        name: The variable, with dots between the fields of structs, as in "data.left.gaze".
        shape: The shape that it must have. The first axis may be -1, for any length.
        path: The file, which an error names.
    """
    with suppress(KeyError, IndexError, TypeError, ValueError):
        for key in name.split("."):
            variables = variables[key]
        array = np.asarray(variables)
        # Axes of length one were dropped in reading, so only the longer ones can be compared.
        long_axes = tuple(size for size in shape if size > 1)
        last_axes = array.shape[array.ndim - len(long_axes) :]
        if array.dtype.kind in "uif" and last_axes == long_axes:
            return np.asarray_chkfinite(array.reshape(shape))
    wanted = "×".join("N" if size < 0 else str(size) for size in shape)
    raise damaged(path, f"{name} is not {wanted} numbers")
