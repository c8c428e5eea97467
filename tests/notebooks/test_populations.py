"""Loading a population from each supported file format."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from support import populations

from mixdc import InputError, datasets


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("options", [{"index": False}, {"sep": ";", "encoding": "utf-8-sig"}])
def test_load_gives_same_counts_from_mat_and_csv(tmp_path, transposed, options):
    rows = np.random.default_rng(0).integers(3, size=(200, 4)).astype(float)
    savemat(tmp_path / "rows.mat", {"ts_master": rows.T if transposed else rows})
    counts = populations.load(tmp_path / "rows.mat")
    cells, expected = np.unique(rows, axis=0, return_counts=True)
    assert np.array_equal(counts.index.to_frame(), cells) and np.array_equal(counts, expected)

    counts.reset_index().sample(frac=1, random_state=0).to_csv(tmp_path / "cells.csv", **options)
    pd.testing.assert_series_equal(populations.load(tmp_path / "cells.csv"), counts)


def test_load_defaults_to_anes96_respondents():
    assert populations.load().sum() == len(datasets.load("anes96"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,n\n1,2,3", "a column 'count'"),
        ("a,b,count\n1,2.5,3", "'b'.*integers.*2.5"),
        ("a,b,count\n1,,3", "'b'.*no missing values"),
        ("a,b,count\nlow,2,3", "'a'.*integers.*low"),
        ("a,b,count\n1,2,-3", "non-negative"),
        ("a,b,count\n", "positive sum"),
    ],
)
def test_load_rejects_invalid_file(tmp_path, text, message):
    (tmp_path / "cells.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        populations.load(tmp_path / "cells.csv")


def test_load_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match="existing.*absent.mat"):
        populations.load(tmp_path / "absent.mat")
