"""Excel workbooks."""

import datetime

import numpy as np
import pandas as pd
import pytest

from mixdc import InputError

DATA = [["town", "age"], ["Bern", 31], ["Graz", 44], ["Bern", 52]]


def test_read_table_never_parses_typed_cells(read_sheets):
    rows = [["share", "rate", "mixed"], [1.125, "0,5", 1.125], [2.375, "1,25", "2,5"]]
    expected = {"share": [1.125, 2.375], "rate": [0.5, 1.25], "mixed": [1.125, 2.5]}
    for decimal in ("", ","):
        assert read_sheets({"data": rows}, decimal=decimal).data.to_dict("list") == expected


def test_read_table_types_sheet_like_text(read_sheets, read_text):
    rows = [
        ["Health survey"],
        [],
        [None, "day", "renewed", "visits", "town"],
        [None, datetime.date(2021, 1, 7), True, 3, "Bern"],
        [None, "2021-02-08", None, "n/a", 7],
        [None, datetime.datetime(2021, 3, 9, 8, 30), False, "5+", "Graz"],
    ]
    expected = read_text(
        "day,renewed,visits,town\n2021-01-07,TRUE,3,Bern\n2021-02-08,,,7\n"
        "2021-03-09 08:30,FALSE,5,Graz\n"
    ).data
    assert expected.dtypes.map(str).tolist() == ["datetime64[us]", "boolean", "Int64", "str"]
    pd.testing.assert_frame_equal(read_sheets({"data": rows}).data, expected)


@pytest.mark.parametrize("missing", [None, ["-9"]])
def test_read_table_masks_error_cells(read_sheets, missing):
    rows = [["town", "wage"], ["Bern", 1.5], ["#N/A", 2.5], ["Bern", "#DIV/0!"]]
    actual = read_sheets({"data": rows}, missing=missing).data
    expected = pd.DataFrame({"town": ["Bern", None, "Bern"], "wage": [1.5, 2.5, np.nan]})
    pd.testing.assert_frame_equal(actual, expected)


def test_read_table_rejects_percent_text_among_typed_numbers(read_sheets):
    with pytest.raises(InputError, match="'12%' in row 3"):
        read_sheets({"data": [["share"], [0.5], ["12%"], [0.25]]})


def test_read_table_rejects_total_in_sheet(read_sheets):
    rows = [["town", "wage"], ["Bern", 1234.5], ["Graz", 2210.25], ["Bern", 871], [None, 4315.75]]
    with pytest.raises(InputError, match="line 5 the sum"):
        read_sheets({"data": rows})


def test_read_table_skips_prose_sheets(read_sheets):
    read_me = [["About this file"], ["Collected in 2020."]]
    for sheets in ({"Read me": read_me, "data": DATA}, {"data": DATA, "Read me": read_me}):
        table = read_sheets(sheets)
        assert list(table.data) == ["town", "age"]
        assert "'data'" in table.notes[0]


def test_read_table_lists_sheets_after_codebook(read_sheets):
    sheets = {"codebook": [["name", "meaning"], ["town", "Home"], ["age", "Years"]], "data": DATA}
    with pytest.raises(InputError, match="'codebook' .* 'data' .* --sheet"):
        read_sheets(sheets)
    assert len(read_sheets(sheets, sheet="data").data) == 3
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read_sheets(sheets, sheet="date")
