"""Arrays that pydantic saves as JSON, so that references and streams need no pickle."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from gazeline.geometry.angles import Floats


def _array(values: Any) -> Floats:
    return np.array(values, float)


def _pair(values: Any) -> Floats:
    if not np.isfinite(pair := np.broadcast_to(_array(values), 2)).all():
        raise ValueError("not finite")
    return pair


_AS_LIST = PlainSerializer(np.ndarray.tolist)
Array = Annotated[Floats, PlainValidator(_array), _AS_LIST]
Pair = Annotated[Floats, PlainValidator(_pair), _AS_LIST]  # (pitch, yaw) or (x, y)


class Saved(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants")
