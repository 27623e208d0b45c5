import random
import unicodedata
from pathlib import Path

import pytest

from gazeline.errors import GazelineError
from gazeline.media.recordings import check_name, find_recordings, targets_path, video_path


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def names_in(given):
    return [recording.name for recording in find_recordings(given)]


def test_a_folder_lists_people_and_sessions_with_their_targets_in_natural_order(tmp_path, capsys):
    touch(tmp_path, "p10.MP4", "p2.webm", "p2.targets.csv", "a.b/1.5.mov", "a.b/1.5.targets.xlsx")
    touch(tmp_path, "a.b/day 2/x.mkv", "notes.csv", "._p2.webm", ".old/p3.mp4", "p1O.targets.csv")
    found = [
        (each.person, each.session, each.video.name, each.targets and each.targets.name)
        for each in find_recordings(tmp_path)
    ]
    assert found == [
        ("a.b", "1.5", "1.5.mov", "1.5.targets.xlsx"),
        ("a.b", "day 2/x", "x.mkv", None),
        ("p2", None, "p2.webm", "p2.targets.csv"),
        ("p10", None, "p10.MP4", None),
    ]
    (notice,) = capsys.readouterr().err.splitlines()
    assert "p1O.targets.csv is not used" in notice


def test_a_wildcard_chooses_among_a_folders_recordings_and_keeps_their_names(tmp_path, monkeypatch):
    touch(tmp_path / "study", "ann/1.mp4", "ann/2.mp4", "bo/2.mp4", "cy.mp4", "cy.targets.csv")
    monkeypatch.chdir(tmp_path)
    assert names_in("study/*/1.mp4") == ["ann/1"]
    assert names_in(tmp_path / "study/*.mp4") == ["cy"]
    assert names_in("study/*") == names_in("study/**") == ["ann/1", "ann/2", "bo/2", "cy"]
    assert names_in("study/*.mov") == []
    assert find_recordings("study/c*")[0].targets == Path("study/cy.targets.csv")
    assert names_in(touch(tmp_path / "take [2]", "di.mp4")) == ["di"]
    with pytest.raises(GazelineError, match="gone is not a folder"):
        find_recordings("gone/*.mp4")


def test_an_accent_makes_one_person_however_it_is_stored(tmp_path):
    touch(tmp_path, unicodedata.normalize("NFD", "José/1.mp4"), "José/2.mp4")
    assert {recording.person for recording in find_recordings(tmp_path)} == {"José"}


@pytest.mark.parametrize(
    "names", [("ann.mp4", "ann.webm"), ("ann.mp4", "ann.targets.csv", "ann.targets.xlsx")]
)
def test_two_files_for_one_recording_are_refused(tmp_path, names):
    with pytest.raises(GazelineError, match=f"{names[-2]} and .*{names[-1]} are both"):
        find_recordings(touch(tmp_path, *names))


@pytest.mark.parametrize(
    "name", ["", "..", "../a", "a/b", "a\\b", "C:a", ".a", "a ", "a\n", "NUL", "__MACOSX", "é" * 51]
)
def test_a_name_that_no_file_can_have_is_refused(name):
    with pytest.raises(GazelineError, match="so no file can have it"):
        check_name(name)


def test_any_accepted_name_is_found_again_inside_its_folder(tmp_path):
    rng = random.Random(0)
    accepted = 0
    for number in range(200):
        person, session = ("".join(rng.choices("ab.é/ [&'-", k=3)) for _ in range(2))
        folder = tmp_path / str(number)
        try:
            video = video_path(folder, person, rng.choice([session, None]), ".webm")
        except GazelineError:
            continue
        touch(folder, video, targets_path(video))
        (found,) = find_recordings(folder)
        assert (found.person, found.video, found.targets) == (person, video, targets_path(video))
        accepted += 1
    assert accepted > 40
