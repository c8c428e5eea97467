"""Parquet files."""

import datetime
from decimal import Decimal

import pandas as pd
import pytest

from mixdc.reporting.files import read_table


@pytest.fixture
def read_parquet(tmp_path):
    def read(columns, **options):
        pd.DataFrame(columns).to_parquet(tmp_path / "table.parquet")
        return read_table(tmp_path / "table.parquet", **options).data

    return read


def test_read_table_keeps_parquet_types(read_parquet):
    columns = {
        "share": [Decimal("1.125"), Decimal("2.375"), None],
        "code": ["1,5", "007", "1.200"],
        "day": [datetime.date(2021, 1, 7), None, datetime.date(2021, 1, 9)],
        "renewed": [True, None, False],
    }
    actual = read_parquet(columns, decimal=",")
    assert actual["share"].dropna().tolist() == [1.125, 2.375]
    assert actual["code"].tolist() == columns["code"]
    assert actual["day"].dt.day.dropna().tolist() == [7, 9]
    assert actual["renewed"].dtype == "boolean"


def test_read_table_parses_declared_parquet_text(read_parquet):
    actual = read_parquet({"x": ["1.5", "2"]}, kinds={"x": "continuous"})
    assert actual["x"].tolist() == [1.5, 2]


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("levels", [["low", "middle", "high"], [10, 20, 50]])
def test_read_table_keeps_parquet_categoricals(read_parquet, levels, ordered):
    expected = pd.Series(pd.Categorical.from_codes([2, 0, -1, 1], levels, ordered), name="x")
    actual = read_parquet({"x": expected})["x"]
    assert actual.cat.ordered == ordered
    assert list(map(str, actual.cat.categories)) == list(map(str, levels))
    assert actual.cat.codes.tolist() == [2, 0, -1, 1]


def test_read_table_masks_codes_in_parquet(read_parquet):
    columns = {"a": [1, -9, 3], "b": pd.Categorical([1, -9, 3], ordered=True), "c": [[1], [2], []]}
    actual = read_parquet(columns, missing=["-9"])
    assert actual[["a", "b"]].isna().sum().tolist() == [1, 1]
    assert actual["b"].cat.categories.tolist() == [1, 3]
