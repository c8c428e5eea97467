"""Numbers, dates and booleans in text columns."""

import numpy as np
import pandas as pd
import pytest

from mixdc import InputError


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["$26,806", "$950", "-$41,200"], ",", [26806, 950, -41200]),
        (["$26,806", "0", "($1,200)"], ";", [26806, 0, -1200]),
        (["(26,806)", "950"], ",", [-26806, 950]),
        (["(26,806)", "950"], "\t", [-26806, 950]),
        (["CHF 1'200", "CHF 1’200.50"], ",", [1200, 1200.5]),
        (["₹1,20,000", "₹12,34,56,789", "₹5,000"], ",", [120000, 123456789, 5000]),
        (["1.200,50 €", "3,00 €"], ";", [1200.5, 3]),
        (["1\u202f200,5", "−3"], ";", [1200.5, -3]),
        (["1.200,50-", "3,00"], ";", [-1200.5, 3]),
        (["12.5%", "7 %"], ",", [12.5, 7]),
        (["0", "4", "5+"], ",", [0, 4, 5]),
        (["$20,000", "$100,000+"], ",", [20000, 100000]),
        (["1.125", "2.375"], ",", [1.125, 2.375]),
        (["1.125", "0.375"], "\t", [1.125, 0.375]),
        (["1.200", "1.200.000"], "\t", [1200, 1200000]),
        (["12,5", "1500,25"], ",", [12.5, 1500.25]),
        (["1,5", "2,5", "3"], ";", [1.5, 2.5, 3]),
        (["1e3", "+2.5E-1"], ",", [1000, 0.25]),
        (["01", "12"], ",", [1, 12]),
        (["9007199254740993", "1"], ",", [9007199254740993, 1]),
    ],
)
def test_read_table_parses_number_notations(read_column, cells, delimiter, expected):
    assert read_column(cells, delimiter).data["x"].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "delimiter", "with_point", "with_comma"),
    [
        (["950", "1.200", "12.050"], "\t", [950, 1.2, 12.05], [950, 1200, 12050]),
        (["950", "1.200", "12.050"], ",", [950, 1.2, 12.05], [950, 1200, 12050]),
        (["1.234", "2.500"], ";", [1.234, 2.5], [1234, 2500]),
        (["1,234", "2,500"], ",", [1234, 2500], [1.234, 2.5]),
        (["1,459 €", "1,529 €"], ";", [1459, 1529], [1.459, 1.529]),
        (["€1.200", "€3.500"], ",", [1.2, 3.5], [1200, 3500]),
    ],
)
def test_read_table_requires_decimal_for_ambiguous_columns(
    read_column, cells, delimiter, with_point, with_comma
):
    with pytest.raises(InputError, match="'x' holds .* --decimal"):
        read_column(cells, delimiter)
    assert read_column(cells, delimiter, decimal=".").data["x"].tolist() == with_point
    assert read_column(cells, delimiter, decimal=",").data["x"].tolist() == with_comma


def test_read_table_decides_each_decimal_mark_separately(read_text):
    actual = read_text("a;b;c\n0,5;0.5;$26,806\n1,25;1.25;$950\n").data
    assert actual.to_dict("list") == {"a": [0.5, 1.25], "b": [0.5, 1.25], "c": [26806, 950]}
    with pytest.raises(InputError, match="'b' holds '1.200' in row 2"):
        read_text("a;b\n0,5;1.200\n1,25;950\n")


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        (["1,2", "3", "2,3"], ","),
        (["1,2", "3", "1,2,4"], ";"),
        (["02134", "10001"], ","),
        (["12345678901234567890123", "1"], ","),
        (["0", "1", "2-4", "5+"], ","),
        (["under 65", "65+"], ","),
    ],
)
def test_read_table_keeps_codes_as_text(read_column, cells, delimiter):
    assert read_column(cells, delimiter).data["x"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12,5", "1500.25", "3.5"], "'12,5' in row 2, .* decimal mark"),
        (["12.5%", "0.5"], "mixes units"),
        (["$5", "€5"], "mixes units"),
        (["3", "5+", "7"], r"'5\+' in row 3"),
        (["3", "５", "7"], "'５' in row 3"),
        (["3", "<5", "7"], "'<5' in row 3"),
        (["2021-01-07", "2021-02-30", "2021-03-01"], "'2021-02-30' in row 3, where a date"),
        (["31/01/2024", "01/31/2024", "30/01/2024"], "'01/31/2024' in row 3, where a date"),
    ],
)
def test_read_table_rejects_inconsistent_columns(read_column, cells, message):
    with pytest.raises(InputError, match=message):
        read_column(cells)


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y"),
        *("%d %b %Y", "%d%b%Y", "%d-%b-%y", "%B %d, %Y"),
        *("%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"),
    ],
)
def test_read_table_parses_dates(read_column, date_format):
    expected = pd.Series(pd.to_datetime(["2021-01-07 15:30", None, "2019-04-19 08:05"]), name="x")
    if "%M" not in date_format:
        expected = expected.dt.normalize()
    actual = read_column(expected.dt.strftime(date_format)).data["x"]
    pd.testing.assert_series_equal(actual, expected)


def test_read_table_requires_date_order_for_ambiguous_dates(read_column):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match="'01/02/2024' in row 3.* --date-order"):
        read_column(cells)
    assert read_column(cells, date_order="dmy").data["x"].dt.month.tolist() == [1, 2]
    assert read_column(cells, date_order="mdy").data["x"].dt.day.tolist() == [1, 2]


def test_read_table_converts_offsets_to_utc(read_column):
    actual = read_column(["2021-03-01T12:00:00+01:00", "2021-07-01T12:00:00+02:00"]).data["x"]
    assert actual.dt.hour.tolist() == [11, 10]


def test_read_table_keeps_eight_digit_numbers(read_column):
    assert read_column([20210107, 20211307]).data["x"].tolist() == [20210107, 20211307]
    assert read_column([20210107, 20210231]).data["x"].tolist() == [20210107, 20210231]
    actual = read_column([20210107, 20210108], kinds={"x": "count"}).data["x"]
    assert actual.tolist() == [20210107, 20210108]


def test_read_table_masks_codes_in_compact_dates(read_column):
    actual = read_column([20210107, "NA", 99999999], missing=["NA", "99999999"]).data["x"]
    assert actual.tolist() == [pd.Timestamp("2021-01-07"), pd.NaT, pd.NaT]


def test_read_table_parses_nullable_booleans(read_column):
    expected = pd.Series([True, False, None, True], dtype="boolean", name="x")
    pd.testing.assert_series_equal(read_column(["TRUE", "false", "", "True"]).data["x"], expected)


def test_read_table_declared_continuous_is_float(read_column):
    assert read_column([1, 2], kinds={"x": "continuous"}).data["x"].dtype == np.float64


def test_read_table_notes_serial_dates(read_column):
    table = read_column([44197, 44562])
    assert table.data["x"].tolist() == [44197, 44562]
    assert "serial dates" in table.notes[0]
    assert read_column([44197, 950]).notes == ()
