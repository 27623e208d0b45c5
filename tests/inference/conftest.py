import pytest
from footage import IrisFinder, write_model

from gazeline.inference.export import export_model


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export_model(write_model(folder / "model"), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.fixture(scope="session")
def iris_finder(exported, face_model):
    return IrisFinder(exported)
