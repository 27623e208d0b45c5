from support import write_crops

from gazeline.evaluation.inspection import inspect_dataset


def test_the_page_counts_each_person_and_shows_the_signs_and_the_distribution(tmp_path):
    crops = write_crops(tmp_path / "crops", people=2, frames=2)
    facts = inspect_dataset(crops, "table", tmp_path / "page.html")
    assert [(row["samples"], row["labelled"]) for row in facts["people"]] == [(4, 4), (4, 4)]
    assert (tmp_path / "page.html").read_text().count("data:image/png") == 2
