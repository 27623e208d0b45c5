import inspect

import pytest
from support import command

import gazeline


def test_importing_gazeline_imports_nothing_else_of_it():
    script = (
        "import sys, gazeline; print([m for m in sys.modules if 'gazeline.' in m or m == 'numpy'])"
    )
    assert command(".", "python", "-c", script).stdout.strip() == "[]"


@pytest.mark.parametrize("name", gazeline.__all__)
def test_each_public_name_loads_and_documents_its_arguments_and_an_example(name):
    value = getattr(gazeline, name)
    assert value.__name__ == name
    text = inspect.getdoc(value)
    assert "Example" in text
    if inspect.isfunction(value):
        assert [
            each for each in inspect.signature(value).parameters if f"{each}:" not in text
        ] == []


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="refne"):
        _ = gazeline.refne
