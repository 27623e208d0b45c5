"""A published model under ONNX Runtime, on the CPU."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnxruntime

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Convention
from gazeline.geometry.mirroring import View
from gazeline.geometry.patch import PATCHES, Image
from gazeline.machine import core_count
from gazeline.models.card import WEIGHTS_HASH
from gazeline.models.estimates import Estimates
from gazeline.models.onnx_metadata import CHECKSUM, INPUTS, OUTPUTS, card_in, checksum_matches
from gazeline.tracking.model_uri import local_model

_MAX_BYTES = 2**30


class OnnxModel:
    """From an exported file, or from a folder or registry URI, which take seconds to convert."""

    def __init__(self, path: Path | str) -> None:
        self.path = path = Path(path)
        with local_model(path) as local:
            content = _content(local)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its failures become one message
        options.intra_op_num_threads = min(core_count(), 8)
        # Between two calls, the face networks need the same cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            self.card = card_in(self._session.get_modelmeta().custom_metadata_map, path)
            if not checksum_matches(content, self.card[CHECKSUM]):
                raise ValueError
            self.digest: str = self.card[WEIGHTS_HASH]
            self.convention: Convention = self.card["training_data"]["label_convention"]
            sources = [self.card["training_data"], *self.card["more_training_data"]]
            self.is_synthetic = all(source["synthetic"] for source in sources)
            self.usual_sigma_deg: float | None = (self.card["refinement"] or {}).get("sigma")
            self.patch = next(
                x for x in PATCHES.values() if asdict(x) == self.card["preprocessing"]
            )
        except GazelineError:
            raise
        except Exception:  # ONNX Runtime's errors share no other class
            raise GazelineError(
                f"{path} is damaged, or is no gazeline model. Export or copy it again."
            ) from None

    def estimate(self, patches: Image, view: View) -> Estimates:
        inputs = dict(zip(INPUTS, (patches, view.is_right), strict=True))
        gaze_deg, sigma_deg, landmarks_px = (
            values.astype(float) for values in self._session.run(OUTPUTS, inputs)
        )
        turned = replace(view, is_right=np.zeros_like(view.is_right))  # the graph mirrors
        return Estimates(
            turned.gaze_from_model(gaze_deg), turned.sigma_from_model(sigma_deg), landmarks_px
        )


def _content(path: Path) -> bytes:
    if path.is_dir():
        from gazeline.inference.export import to_onnx  # noqa: PLC0415 (torch is slow to import)

        return to_onnx(path)
    if path.suffix.lower() != ".onnx" or not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise GazelineError(
            f"{path} is no model. Give a folder, such as outputs/model, or an exported .onnx file."
        )
    return path.read_bytes()
