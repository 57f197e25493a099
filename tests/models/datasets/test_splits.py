from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.camera.photos import read_photo
from edge.errors import InputError
from models.datasets.formats.folders import read_class_set
from models.datasets.splits import make_data_set


@given(st.integers(2, 3000))
def test_validation_is_a_few_runs_of_neighbours(count):
    data_set = make_data_set(Path(), ["a"], {"": range(count)})
    assert data_set.train and sorted(data_set.train + data_set.val) == list(range(count))
    assert len(data_set.val) == max(1, round(0.15 * count))
    assert 1 + np.count_nonzero(np.diff(data_set.val) > 1) <= 3 + count // 300


def test_a_given_split_is_kept_and_the_test_split_is_never_trained_on():
    data_set = make_data_set(Path("d"), ["a"], {"train": range(20), "test": [20, 21]})
    assert data_set.to_score(None) == [20, 21] and max(data_set.train + data_set.val) == 19
    unsplit = make_data_set(Path("d"), ["a"], {"": range(20)})
    assert len(unsplit.to_score(None)) == 20
    with pytest.raises(InputError, match="has no test split"):
        unsplit.split("test")


def test_class_folders_pass_over_stray_files_and_match_across_spellings(tmp_path):
    names = ["train/Rost/1.jpg", "train/Rost/2.JPG", "train/Rost/Thumbs.db", "train/mildiou e\u0301te\u0301/1.png"]
    for name in [*names, "train/cover.jpg", "valid/rost/3.jpg", "valid/mildiou \xe9t\xe9/2.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    data_set = read_class_set(tmp_path)
    assert data_set.classes == ("mildiou \xe9t\xe9", "Rost")
    assert [[sample.label for sample in part] for part in (data_set.train, data_set.val)] == [[0, 1, 1], [0, 1]]


def test_the_papers_segments_are_read_and_each_class_is_validated(data):
    data_set = read_class_set(data / "paper-segments")
    assert len([read_photo(sample.image) for sample in data_set.split("all")]) == 36
    assert {sample.label for sample in data_set.val} == {0, 1, 2, 3}
