"""`forget` cannot reach into the model that training starts from, and must say so."""

import pytest

from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.upkeep.forget import forget_person
from gazeline.workspace.create import init_workspace


@pytest.mark.parametrize(("start", "is_listed"), [("models:/gazeline/1", True), ("shipped", False)])
def test_a_start_that_may_have_seen_them_is_listed_as_out_of_reach(tmp_path, start, is_listed):
    init_workspace(tmp_path)
    set_params(tmp_path / layout.PARAMS, {"model.initial_weights": start})
    (tmp_path / layout.FOLDS).write_text("person,fold\nann,0\nbob,1\ncai,2\ndee,0\n")
    out_of_reach = forget_person("ann", lambda doomed: True, tmp_path)
    assert any(f"the start {start}" in line for line in out_of_reach) == is_listed
