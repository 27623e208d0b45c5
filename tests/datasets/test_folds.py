import pytest

from gazeline.datasets.folds import split_fixed, split_people
from gazeline.errors import GazelineError
from gazeline.storage.config.settings import Split


@pytest.fixture
def path(tmp_path):
    return tmp_path / "folds.csv"


def split(people, folds, path, share=0.2, train_people=None):
    return split_people(list(people), Split("folds", list(range(folds)), share, train_people), path)


def test_roles_never_share_a_person_and_everyone_is_tested_once(path, rng):
    for _ in range(30):
        path.unlink(missing_ok=True)
        folds = rng.integers(2, 8)
        people = [f"{number:03d}" for number in range(rng.integers(max(folds, 4), 30))]
        roles = split(people, folds, path, rng.uniform(0.01, 0.99)).values()
        assert sorted(person for fold in roles for person in fold.test) == people
        for fold in roles:
            assert sorted(fold.train + fold.validation + fold.test) == people
            assert min(len(fold.train), len(fold.validation), len(fold.test)) >= 1


def test_training_on_fewer_people_moves_nobody_else_and_more_people_include_them(path):
    people = [f"{number:03d}" for number in range(30)]
    everyone, five, eight = (split(people, 3, path, train_people=n) for n in (None, 5, 8))
    for fold, roles in everyone.items():
        assert (five[fold].validation, five[fold].test) == (roles.validation, roles.test)
        assert len(five[fold].train) == 5
        assert set(five[fold].train) < set(eight[fold].train) < set(roles.train)
    with pytest.raises(GazelineError, match="train_people is 17, and fold 0 has only 16"):
        split(people, 3, path, train_people=17)

    fixed = split_fixed(dict.fromkeys(people, "train"), Split("fixed", [0], 0.2, 5), path)
    assert len(fixed[0].train) == 5


def test_newcomers_join_the_smallest_fold_and_nobody_moves(path):
    split(["007", "=c", "d", "e", "f"], 3, path)
    before = path.read_text()
    roles = split(["001", "007", "=c", "d", "e", "f"], 3, path)
    assert path.read_text() == before + "001,2\n"
    assert [fold.test for fold in roles.values()] == [["007", "e"], ["=c", "f"], ["001", "d"]]


def test_someone_who_leaves_and_returns_keeps_their_fold(path):
    first = split("abcdef", 3, path)
    assert split("bcdef", 3, path)[0].test == ["d"]
    assert split("abcdef", 3, path) == first


@pytest.mark.parametrize(
    ("people", "folds", "message"),
    [
        ("abc", 5, "5 folds need 5 people or more, and the dataset has 3"),
        ("abc", 2, "Fold 0 leaves one person"),
    ],
)
def test_too_few_people(path, people, folds, message):
    with pytest.raises(GazelineError, match=message):
        split(people, folds, path)
    assert not path.exists()


@pytest.mark.parametrize("folds", [2, 4])
def test_another_fold_count_does_not_silently_deal_again(path, folds):
    split("abcdef", 3, path)
    with pytest.raises(GazelineError, match=r"delete .*folds\.csv"):
        split("abcdef", folds, path)


def test_names_that_a_spreadsheet_stripped_are_not_taken_for_newcomers(path):
    path.write_text("person,fold\n1,0\n2,0\n3,1\n4,1\n")
    with pytest.raises(GazelineError, match="lists 1, but the dataset has 0001"):
        split(["0001", "0002", "0003", "0004"], 2, path)


@pytest.mark.parametrize("row", ["a,n/a", "a,0.5", "b,1"])
def test_a_bad_row_is_named(path, row):
    path.write_text(f"person,fold\nb,0\n{row}\n")
    with pytest.raises(GazelineError, match="row 3"):
        split("abcd", 2, path)


def test_a_fixed_split_scores_its_own_people_or_else_the_last_training_ones(path):
    settings, training = Split("fixed", [0], 0.2, None), dict.fromkeys("abcde", "train")
    (own,) = split_fixed(training | {"v": "test"}, settings, path).values()
    (held,) = split_fixed(training, settings, path).values()
    assert (own.train, own.validation, own.test) == (list("abcd"), ["e"], ["v"])
    assert (held.train, held.validation, held.test) == (list("abc"), ["d"], ["e"])
    assert path.read_text().split()[1:] == [f"{name},0" for name in "abcdev"]
    with pytest.raises(GazelineError, match="has 2 training people"):
        split_fixed(dict.fromkeys("ab", "train"), settings, path)


def test_when_someone_leaves_a_fold_empty_the_advice_works_and_the_others_stay_apart(path):
    split("abcde", 5, path)
    path.write_text(path.read_text().replace("b,1\n", ""))
    with pytest.raises(GazelineError, match=r"--set split\.folds=4"):
        split("acde", 5, path)
    assert [fold.test for fold in split("acde", 4, path).values()] == [["a"], ["c"], ["d"], ["e"]]
    assert path.read_text().split()[1:] == ["a,0", "c,1", "d,2", "e,3"]
