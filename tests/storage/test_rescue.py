from gazeline.storage import layout
from gazeline.storage.outputs import STAGE_FILES, rescue_user_files


def test_a_users_files_are_moved_and_never_replace_each_other(tmp_path):
    model = tmp_path / "outputs/model"
    (model / "notes").mkdir(parents=True)
    for name in ("card.json", "model.safetensors", "notes/a.txt"):
        (model / name).write_text(name)
    for night in ("first", "second"):
        (model / "gaze.onnx").write_text(night)
        rescue_user_files(tmp_path)

    def files_in(folder):
        return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}

    assert set(files_in(model)) == {"card.json", "model.safetensors"}
    assert files_in(tmp_path / "rescued/outputs/model") == {
        "gaze.onnx": "first",
        "gaze-2.onnx": "second",
        "a.txt": "notes/a.txt",
    }


def test_every_folder_that_a_run_or_forget_deletes_is_searched():
    folders = {path for path in (*layout.FROM_PEOPLE, *layout.FROM_NOBODY) if not path.suffix}
    assert folders == set(STAGE_FILES)
