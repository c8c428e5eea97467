"""Stata, SPSS and SAS files."""

import datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from mixdc import InputError
from mixdc.reporting.files import read_table, statistical

SCALE = {1: "Never", 2: "Rarely", 3: "Sometimes", 4: "Often"}
WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


@pytest.fixture
def write_file(tmp_path):
    def write(suffix, columns, **metadata):
        path = tmp_path / f"table.{suffix}"
        WRITERS[suffix](pd.DataFrame(columns), path, **metadata)
        return path

    return write


@pytest.fixture(params=["dta", "sav"])
def read_labelled(request, write_file):
    """Write the codes of the column `x` with value labels, and return the table."""

    def read(codes, labels, **options):
        columns = {"x": np.array(codes, dtype=float)}
        path = write_file(request.param, columns, variable_value_labels={"x": labels})
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("suffix", WRITERS)
def test_read_table_keeps_types_and_variable_labels(write_file, suffix):
    columns = {
        "share": [1.125, np.nan],
        "code": ["1,5", "007"],
        "day": [datetime.date(2021, 1, 7), datetime.date(2021, 1, 9)],
    }
    path = write_file(suffix, columns, column_labels={"share": "Share of income"})
    table = read_table(path, decimal=",")
    np.testing.assert_array_equal(table.data["share"], columns["share"])
    assert table.data["code"].tolist() == columns["code"]
    assert table.data["day"].dt.day.tolist() == [7, 9]
    assert table.variable_labels == {"share": "Share of income"}
    assert list(read_table(path, columns=["day", "share"]).data) == ["day", "share"]
    with pytest.raises(InputError, match="Did you mean 'share'"):
        read_table(path, columns=["day", "shares"])


def test_read_table_orders_labels_and_keeps_unobserved_levels(read_labelled):
    actual = read_labelled([4, 1, 2], SCALE).data["x"]
    assert actual.tolist() == ["Often", "Never", "Rarely"]
    assert actual.cat.ordered
    assert actual.cat.categories.tolist() == list(SCALE.values())


@pytest.mark.parametrize(
    "non_response",
    [
        {-9: "Refused", -8: "Don't know"},
        {-9: "Missing", -8: "Missing"},
        {8: "8. DON’T KNOW", 9: "9. No answer"},
        {0: "Not applicable", 5: "Prefer not to say"},
    ],
)
def test_read_table_masks_labelled_non_response(read_labelled, non_response):
    table = read_labelled([*non_response, 1, 4], SCALE | non_response)
    assert table.data["x"].isna().tolist() == [True, True, False, False]
    assert table.data["x"].cat.categories.tolist() == list(SCALE.values())
    assert "as missing" in table.notes[0]


@pytest.mark.parametrize(
    "labels",
    [
        {1: "Yes", 2: "Don't know", 3: "No"},
        {-2: "Much worse", -1: "Worse", 0: "Same", 1: "Better", 2: "Much better"},
        {0: "None", 1: "Missing teeth"},
        {code: f"Grade {code}" for code in range(1, 10)},
    ],
)
def test_read_table_keeps_substantive_labels(read_labelled, labels):
    assert read_labelled(list(labels), labels).data["x"].tolist() == list(labels.values())


def test_read_table_keeps_non_response_when_declared_nominal(read_labelled):
    actual = read_labelled([1, 9], SCALE | {9: "Refused"}, kinds={"x": "nominal"}).data["x"]
    assert actual.tolist() == ["Never", "Refused"]
    assert not actual.cat.ordered


@pytest.mark.parametrize("code", [-1, -9, 9, 99])
def test_read_table_rejects_undeclared_codes_outside_scale(read_labelled, code):
    codes, labels = [1, 4, code, code], SCALE | {code: "Keine Angabe"}
    with pytest.raises(InputError, match=f"'x' .* {code} .*2 rows.*--missing={code}.*--kind"):
        read_labelled(codes, labels)
    for marker in (str(code), "keine angabe"):
        actual = read_labelled(codes, labels, missing=[marker]).data["x"]
        assert actual.cat.codes.tolist() == [0, 3, -1, -1]
    assert read_labelled(codes, labels, kinds={"x": "nominal"}).data["x"].notna().all()
    assert read_labelled([1, 4], labels).data["x"].cat.categories.tolist() == list(SCALE.values())


def test_read_table_keeps_partly_labelled_columns_numeric(read_labelled):
    actual = read_labelled([30, 80, 999, 41], {80: "80 or older", 999: "Refused"}).data["x"]
    np.testing.assert_array_equal(actual, [30, 80, np.nan, 41])


def test_read_table_distinguishes_duplicate_labels(read_labelled):
    actual = read_labelled([1, 2, 3], {1: "Other", 2: "Bus", 3: "Other"}).data["x"]
    assert actual.tolist() == ["Other (1)", "Bus", "Other (3)"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("count", [4, 1]), ("ordinal:4,1", [4, 1]), ("ordinal:often,never", ["often", "never"])],
)
def test_read_table_declares_codes_or_labels(read_labelled, kind, expected):
    assert read_labelled([4, 1], SCALE, kinds={"x": kind}).data["x"].tolist() == expected


def test_read_table_masks_spss_missing_ranges(write_file):
    path = write_file(
        "sav",
        {"x": [1.0, 2, 97], "y": [5.5, 0, 3], "z": ["a", "X", "b"]},
        variable_value_labels={"x": SCALE | {97: "Filter", 98: "Ungültig"}},
        missing_ranges={"x": [{"lo": 90, "hi": 99}], "y": [0], "z": ["X"]},
    )
    actual = read_table(path).data
    assert actual.isna().to_numpy().tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 0]]
    assert actual["x"].cat.categories.tolist() == list(SCALE.values())


def test_read_table_masks_stata_extended_missing_values(write_file):
    path = write_file(
        "dta",
        {"x": [1, "a", 4]},
        variable_value_labels={"x": SCALE | {"a": "Verweigert"}},
        missing_user_values={"x": ["a"]},
    )
    assert read_table(path).data["x"].cat.codes.tolist() == [0, -1, 3]


def test_read_table_declares_spss_measurement_levels(write_file):
    codes = np.resize([1.0, 2, 3, 4], 40)
    columns = dict.fromkeys(["region", "often", "rank", "hours"], codes) | {
        "serial": np.arange(40.0),
        "remark": list(map(str, range(40))),
        "trust": np.where(codes == 4, 99, codes),
    }
    measures = dict.fromkeys(columns, "nominal") | {"hours": "scale"}
    measures |= dict.fromkeys(["often", "rank", "trust"], "ordinal")
    labels = dict.fromkeys(["region", "often"], SCALE)
    path = write_file("sav", columns, variable_measure=measures, variable_value_labels=labels)
    table = read_table(path)
    assert table.kinds == {"region": "nominal", "often": "ordinal", "rank": "ordinal"}
    assert [table.data[name].cat.ordered for name in labels] == [False, True]
    assert read_table(path, kinds={"rank": "count"}).kinds["rank"] == "count"


def test_read_table_decodes_stata_text(tmp_path):
    path = tmp_path / "table.dta"
    pd.DataFrame({"town": ["Zürich", "Bern"]}).to_stata(path, version=114, write_index=False)
    assert read_table(path).data["town"].tolist() == ["Zürich", "Bern"]
    assert read_table(path, encoding="cp1251").data["town"].tolist() == ["Zьrich", "Bern"]


def test_read_table_labels_string_codes(write_file):
    labels = {"x": {"f": "Female", "m": "Male", "r": "Refused"}}
    path = write_file("sav", {"x": ["m", "", "f", "r"]}, variable_value_labels=labels)
    actual = read_table(path).data["x"]
    assert actual.cat.codes.tolist() == [1, -1, 0, -1]
    assert not actual.cat.ordered


def test_read_table_notes_omit_values_in_missing_ranges(write_file):
    ranges = {"income": [{"lo": 1e6, "hi": 1e9}]}
    table = read_table(write_file("sav", {"income": [950.0, 7654321]}, missing_ranges=ranges))
    assert table.data["income"].isna().tolist() == [False, True]
    assert table.notes and "7654321" not in table.notes[0]


def test_read_table_applies_sas_catalog(tmp_path, monkeypatch):
    # pyreadstat can write neither a SAS data set nor a catalog, so its readers are replaced.
    metadata = pyreadstat.metadata_container()
    metadata.column_names, metadata.variable_to_label = ["x"], {"x": "OFTEN"}
    frame, catalog = pd.DataFrame({"x": [4.0, 1.0]}), SimpleNamespace(value_labels={"OFTEN": SCALE})
    monkeypatch.setitem(statistical._READERS, ".sas7bdat", lambda *_, **__: (frame, metadata))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalog))
    (path := tmp_path / "table.sas7bdat").touch()
    assert read_table(path).data["x"].tolist() == [4, 1]
    (tmp_path / "formats.sas7bcat").touch()
    assert read_table(path).data["x"].tolist() == ["Often", "Never"]
