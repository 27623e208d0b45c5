"""Keep what a refinement remembers, in a form that is saved as JSON and needs no pickle.

Most of it is sums over histories. Offline, a row's history is all of that person's rows, and
online it is their rows so far. `RunningSums` hides the difference, so a method is written once.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from gazeline.geometry.angles import Floats
from gazeline.refinement.gaze_log import Codes, Flags, group_rows
from gazeline.storage.samples.rows import Rows

_FEW_GROUPS = 3  # up to this many, a matrix product sums them faster than counting does


def _to_array(values: Any) -> Floats:
    return np.array(values, float)


def _to_pair(values: Any) -> Floats:
    pair = np.broadcast_to(_to_array(values), 2)
    if not np.isfinite(pair).all():
        raise ValueError("not finite")
    return pair


_AS_LIST = PlainSerializer(np.ndarray.tolist)
type Array = Annotated[Floats, PlainValidator(_to_array), _AS_LIST]
type Pair = Annotated[Floats, PlainValidator(_to_pair), _AS_LIST]  # (pitch, yaw) or (x, y)


class Saved(BaseModel):
    """Subclasses are stored in saved streams and on model cards, so a new key needs a migration.

    Where a field has an alias, the alias is its key in the JSON.
    """

    model_config = ConfigDict(
        extra="forbid", ser_json_inf_nan="constants", validate_by_name=True, serialize_by_alias=True
    )


class RunningSums(Saved):
    """Sum values over histories. Online the sums carry over, so batches may be of any size."""

    online: bool
    sums: dict[str, Array] = Field(default_factory=dict)

    def add(self, name: str, keys: Codes, values: Floats) -> Floats:
        """Return, for each of (N, F) values, the sum over its history, itself included.

        Rows with the same key share a history. `name` labels the sums in a saved stream.
        """
        if not self.online:
            groups = np.unique(keys, return_inverse=True)[1]
            return group_sums(groups, values)[groups]
        sums = np.empty_like(values)
        for rows in group_rows(keys):
            label = f"{name} {keys[rows[0]]}"
            terms = values[rows]
            terms[0] += self.sums.get(label, 0)
            sums[rows] = terms.cumsum(0)
            self.sums[label] = sums[rows[-1]].copy()
        return sums

    def condense(self, keys: Codes, values: Floats) -> tuple[Codes, Floats, Rows | slice]:
        """Offline, save work by summing the rows of each key into one. Online, keep every row.

        Returns:
            The keys, the values, and an index that expands results back to one for each row.
        """
        if self.online:
            return keys, values, slice(None)
        keys, groups = np.unique(keys, return_inverse=True)
        return keys, group_sums(groups, values), groups


@dataclass(frozen=True)
class Moments:
    """Read (N, 5) sums of `moment_terms` as the statistics of N histories."""

    sums: Floats

    @property
    def count(self) -> Floats:
        """Return the (N, 1) numbers of counted rows."""
        return self.sums[:, :1]

    @property
    def mean(self) -> Floats:
        """Return the (N, 2) means, which are 0 for an empty history."""
        return self.sums[:, 1:3] / np.maximum(self.count, 1)

    @property
    def variance(self) -> Floats:
        """Return the (N, 2) population variances."""
        mean_square = self.sums[:, 3:5] / np.maximum(self.count, 1)
        return np.asarray(np.maximum(mean_square - self.mean**2, 0))


def moment_terms(points: Floats, counted: Flags) -> Floats:
    """Return (N, 5) terms: 1, the point and its square, or zeros for a row that is not counted."""
    columns = np.where(counted, points.T, 0)
    return np.vstack([counted, *columns, *columns**2]).T


def group_sums(groups: Codes, values: Floats) -> Floats:
    """Return the (G, F) sums of (N, F) finite values, in groups that are numbered from 0."""
    count = int(groups.max(initial=-1)) + 1
    if count <= _FEW_GROUPS:
        is_member = (groups == np.arange(count)[:, None]).astype(float)
        return np.asarray(np.einsum("gn,nf->gf", is_member, values))
    return np.column_stack([np.bincount(groups, column) for column in values.T]).astype(float)
