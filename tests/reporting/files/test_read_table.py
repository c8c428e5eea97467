"""The arguments of `read_table`, and text files as people save them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixdc import InputError, datasets
from mixdc.reporting.files import read_table

CLEAN = "town,visits,wage,cover\nZürich,0,12.5,None\nBern,3,1500.25,Full\nBern,12,,None\n"
EXPECTED = pd.DataFrame(
    {
        "town": ["Zürich", "Bern", "Bern"],
        "visits": pd.array([0, 3, 12], dtype="Int64"),
        "wage": [12.5, 1500.25, np.nan],
        "cover": ["None", "Full", "None"],
    }
)
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands point": CLEAN.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
    "thousands comma": CLEAN.replace("1500.25", '"1,500.25"'),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "title": "Health survey, 2020\n\n" + CLEAN,
    "padded title": "Health survey,,,\n,,,\n" + CLEAN + ",,,\n\n",
    "blank rows": CLEAN.replace("\nBern", "\n\nBern"),
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "space before quote": CLEAN.replace(",Full", ', "Full"'),
    "letter case": CLEAN.replace("Bern,12", "BERN,12"),
    "full width": CLEAN.replace("Bern,12", "Ｂｅｒｎ.,12"),
    "marker": CLEAN.replace(",,", ",NA,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("Bern,12", "town,visits,wage,cover\nBern,12"),
    "row names": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_read_table_normalizes_variants(read_text, variant):
    pd.testing.assert_frame_equal(read_text(VARIANTS[variant]).data, EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_read_table_decodes_utf16_with_byte_order_mark(read_text, encoding):
    pd.testing.assert_frame_equal(
        read_text("\ufeff" + CLEAN, file_encoding=encoding).data, EXPECTED
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_read_table_requires_other_encodings_to_be_named(read_text, encoding):
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read_text(CLEAN, file_encoding=encoding)
    actual = read_text(CLEAN, file_encoding=encoding, encoding=encoding).data
    pd.testing.assert_frame_equal(actual, EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",3,", ",three,"), "'visits' holds 'three' in row 3"),
        (CLEAN.replace(",,", ",None,"), "'wage' holds 'None' in row 4"),
        (CLEAN.replace("12.5", "12,5"), "Line 2 has 5 cells"),
        (CLEAN.replace(",Full", ""), "Line 3 has 3 cells"),
        (CLEAN.replace("Full", '"Full'), "Line 3 .* quotes"),
        (CLEAN + "Bern,1,2.5,None\n" * 300 + 'Bern,1,2,"Full\nBern,1,2,None\n', "Line 305 .* quo"),
        (CLEAN.replace("wage", "visits"), "named 'visits'"),
        (CLEAN.replace("wage", ""), "Column 3 has no name"),
        (CLEAN.partition("\n")[2], "not column names"),
        ("1,2.5\n3,4.5\n", "not column names"),
        ("a,b\n", "no rows"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_read_table_rejects_malformed_text(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_read_table_notes_quote_only_markers(read_text):
    assert read_text(CLEAN).notes == ()
    text = "Patients of Dr. Huber\n" + CLEAN.replace("Bern,12,,", "BERN,12+,n/a,") + "Basel,,,\n"
    notes = " ".join(read_text(text).notes)
    assert all(part in notes for part in ("line 1", "line 6", "'n/a'", "merged", "top-coded"))
    assert not any(value in notes.lower() for value in ("huber", "bern", "basel", "12"))


def test_read_table_keeps_line_numbers_after_multiline_values(read_text):
    text = 'remark,n\n"a,\nb, c",1\nd,2\n'
    assert read_text(text).data["remark"].tolist() == ["a, b, c", "d"]
    with pytest.raises(InputError, match="'x' in row 5"):
        read_text(text + "d,x\n")


def test_read_table_splits_txt_on_spaces(read_text):
    actual = read_text('  n town\n  1 "New York" \n 12 Bern\n', name="t.txt").data
    assert actual.to_dict("list") == {"n": [1, 12], "town": ["New York", "Bern"]}


def test_read_table_missing_replaces_default_markers(read_text):
    text = "code,age\nNA,-99.0\nUS,40\nUS,Refused\nUS,#N/A\n"
    actual = read_text(text, missing=[-99, "refused"]).data
    assert actual["code"].tolist() == ["NA", "US", "US", "US"]
    assert actual["age"].isna().tolist() == [True, False, True, True]


def test_read_table_selects_and_declares_columns(read_text):
    kinds = {"cover": "ordinal:none,Basic,Full", "visits": "count"}
    table = read_text(CLEAN, columns=["cover", "visits"], kinds=kinds)
    assert list(table.data) == ["cover", "visits"]
    assert table.kinds == {"cover": "ordinal", "visits": "count"}
    assert table.data["cover"].cat.ordered
    assert table.data["cover"].cat.codes.tolist() == [0, 2, 0]
    numeric = read_text(CLEAN, kinds={"visits": "ordinal:0,1,3,12"}).data["visits"]
    assert numeric.cat.categories.tolist() == [0, 1, 3, 12]


def test_read_table_ignores_errors_in_dropped_columns(read_text):
    actual = read_text(CLEAN.replace("12.5", "?"), drop=["wage"]).data
    pd.testing.assert_frame_equal(actual, EXPECTED.drop(columns="wage"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["wages"]}, "Did you mean 'wage'"),
        ({"kinds": {"visits": "cuont"}}, "Did you mean 'count'"),
        ({"kinds": {"town": "count"}}, "'Zürich' in row 2"),
        ({"kinds": {"cover": "ordinal:None,Basic"}}, "'Full' in row 3"),
        ({"kinds": {"cover": "ordinal:None,None"}}, "must be distinct"),
        ({"missing": "-99"}, r"missing must be a list; got '-99'"),
        ({"decimal": ";"}, "decimal must be"),
        ({"date_order": "ymd"}, "date_order must be"),
        ({"encoding": "utf-9"}, "Unknown encoding 'utf-9'"),
        ({"skip_rows": [0]}, "line numbers from 1; got 0"),
        ({"skip_rows": [9]}, "line 9, but the file has 4"),
    ],
)
def test_read_table_rejects_invalid_arguments(read_text, options, message):
    with pytest.raises(InputError, match=message):
        read_text(CLEAN, **options)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sav", "xpt", "sas7bdat", "docx"])
def test_read_table_rejects_damaged_or_unknown_formats(read_text, suffix):
    with pytest.raises(InputError, match=suffix):
        read_text(CLEAN, name=f"table.{suffix}")


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=6),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
)
def test_read_table_round_trips_floats_in_any_dialect(tmp_path_factory, numbers, dialect):
    expected = pd.DataFrame({"label": 'a, "b"; c', "x": [0.5, *numbers]})
    path = tmp_path_factory.mktemp("dialect") / "table.csv"
    expected.to_csv(path, sep=dialect[0], decimal=dialect[1], index=False)
    assert read_table(path).data.to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize("name", ["anes96", "penguins"])
def test_read_table_loads_shipped_tables(name):
    pd.testing.assert_frame_equal(read_table(name).data, datasets.load(name))
