import functools
import os
import shutil

import native
import numpy as np
import pytest
from support import ROOT, TINY, command

from gazeline.media.images import read_image
from gazeline.pipeline import normalize, split, synthesize
from gazeline.storage.params import load_params, set_params


@pytest.fixture(scope="session", autouse=True)
def _keep_tools_to_the_test(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc")))
        patch.setenv("GAZELINE_MODEL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GAZELINE_FACE_MODEL", "no test may download it")
        patch.setenv("SHELL", "/bin/sh")  # DVC runs stages in it, and shells differ
        # Collecting doctests imports the module that points Prefect at the current folder.
        of_prefect = ("PREFECT_HOME", "PREFECT_SERVER_DATABASE_CONNECTION_URL", "PREFECT_API_URL")
        for name in (*of_prefect, "MLFLOW_TRACKING_URI"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    """Real data, which may not be redistributed and so lies beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def face_model(shared):
    path = shared / "faces/face_landmarker.task"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAZELINE_FACE_MODEL", str(path))
        yield path


@pytest.fixture(scope="session")
def portrait(shared, face_model):
    """An RGB photograph. Her head points a little to image left, and her eyes to image right."""
    return read_image(shared / "faces/portrait.jpg", 3)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """A folder into which a built wheel is unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    command(ROOT, "hatchling", "build", "--target", "wheel", "--directory", folder)
    shutil.unpack_archive(next(folder.glob("*.whl")), folder / "site", "zip")
    return folder / "site"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def params():
    return load_params(ROOT / "params.yaml")


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """Tiny params, in a folder that is now the current one."""
    monkeypatch.chdir(tmp_path)
    return set_params(shutil.copyfile(ROOT / "params.yaml", tmp_path / "params.yaml"), TINY)


@pytest.fixture
def prepared(tiny):
    """Tiny params, with the stores and the split that training reads."""
    for stage in (normalize, split, synthesize):
        stage.run(tiny)
    return tiny


@pytest.fixture(scope="session")
def _native_sets(tmp_path_factory):
    @functools.cache
    def written(layout):
        folder = tmp_path_factory.mktemp(layout) / "data"
        return folder, native.LAYOUTS[layout][0](folder)

    return written


@pytest.fixture
def native_set(_native_sets, tmp_path):
    """From a layout's name: its reader's name, a copy of its folder, and what is true of it."""

    def copied(layout):
        folder, truths = _native_sets(layout)
        copy = shutil.copytree(folder, tmp_path / f"dätä sets/{layout} [1]")
        return native.LAYOUTS[layout][1], copy, truths

    return copied
