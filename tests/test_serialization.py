"""A saved or pickled fit gives identical results, and an invalid file raises `InputError`."""

import datetime
import errno
import json
import pickle
from dataclasses import fields
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mixdc
from mixdc import serialization

VERSION_1_PATH = Path(__file__).with_name("data") / "version1.mixdc"
pytestmark = pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning")

SHORT_RUN = dict(chains=2, warmup=10, draws=3, seed=0, progress=False)


def make_table_of_all_dtypes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    labels = rng.choice(["é", "<b>", "c"], 30)
    return pd.DataFrame(
        {
            "x": x,
            7: np.exp(rng.normal(size=30)).astype("float32"),
            ("a", 1): pd.array(rng.poisson(3, 30), dtype="Int16"),
            "arrow": pd.array(rng.poisson(9, 30), dtype="int64[pyarrow]"),
            "flag": pd.array([True, None, False] * 10, dtype="boolean"),
            "text": labels,
            "string": pd.array(labels, dtype="string"),
            "arrow text": pd.array(labels, dtype=pd.ArrowDtype(pa.string())),
            "category": pd.Categorical(labels),
            "cut": pd.cut(x, [-np.inf, 0, 1, np.inf]),
            "wave": rng.choice(pd.date_range("2020", periods=2), 30),
            "day": [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)] * 15,
            "quarter": pd.period_range("2020Q1", periods=3, freq="Q").repeat(10),
            "price": [Decimal("1.5"), Decimal("2.25")] * 15,
        }
    )


@pytest.fixture(scope="module", params=["auto", "paper"])
def fit(request):
    kinds = {"wave": "ordinal", "day": "nominal", "quarter": "ordinal", "price": "ordinal"}
    return mixdc.fit(make_table_of_all_dtypes(), kinds, model=request.param, **SHORT_RUN)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.mixdc")
    return tmp_path / "fit.mixdc"


def test_load_restores_identical_results(fit, path):
    rows = make_table_of_all_dtypes()
    assert fit.sample(50, seed=1).dtypes.equals(rows.dtypes)
    for restored in (mixdc.load(path), pickle.loads(pickle.dumps(fit))):
        assert (restored.columns, restored.prior) == (fit.columns, fit.prior)
        assert repr(restored) == repr(fit)
        np.testing.assert_equal(restored.traces, fit.traces)
        np.testing.assert_array_equal(restored.logpdf(rows), fit.logpdf(rows))
        for query in (
            lambda model: model.sample(50, seed=1),
            lambda model: model.predict(7, rows),
            lambda model: model.predict(("a", 1), rows, 0.9),
            lambda model: model.impute(rows, seed=1)[0],
        ):
            pd.testing.assert_frame_equal(query(restored), query(fit), check_exact=True)


def rewrite_archive(path, header_changes=(), dropped_array=None):
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive if name != dropped_array}
    header = json.loads(arrays["header"].tobytes()) | dict(header_changes)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize("version", [1, 2])
def test_load_rejects_a_corrupted_file_unless_its_content_is_intact(version, tmp_path):
    path, expected = tmp_path / "fit.mixdc", mixdc.load(VERSION_1_PATH)
    expected.save(path)
    content = (VERSION_1_PATH if version == 1 else path).read_bytes()
    directory_start = content.index(b"PK\x01\x02")
    rng = np.random.default_rng(0)
    # The zip directory has no checksum, so half of the corruptions target it.
    for start in [0, directory_start] * 200:
        corrupted = bytearray(content)
        corrupted[rng.integers(start, len(content))] ^= 1 << rng.integers(8)
        path.write_bytes(corrupted)
        try:
            actual = mixdc.load(path)
        except mixdc.InputError as error:
            assert "fit.mixdc is damaged" in str(error)
        else:  # The bit was in unused zip metadata, such as a modification time.
            assert (actual.schema, actual.prior) == (expected.schema, expected.prior)
            np.testing.assert_equal(actual.traces, expected.traces)
            np.testing.assert_equal(actual.posterior.to_arrays(), expected.posterior.to_arrays())


def test_load_rejects_a_truncated_or_foreign_file(path):
    content = path.read_bytes()
    lengths = [0, len(content) - 1, *np.random.default_rng(0).integers(len(content), size=30)]
    for invalid_content in (*(content[:length] for length in lengths), pickle.dumps([1])):
        path.write_bytes(invalid_content)
        with pytest.raises(mixdc.InputError, match="fit.mixdc is damaged"):
            mixdc.load(path)


def test_load_rejects_a_valid_archive_that_lacks_a_trace(path):
    rewrite_archive(path, dropped_array="traces/log_likelihood")
    with pytest.raises(mixdc.InputError, match="traces/log_likelihood is missing"):
        mixdc.load(path)


@pytest.mark.parametrize(
    ("header_changes", "message"),
    [
        ({"version": 3}, "version 3.*Upgrade"),
        ({"version": 0}, "its version is 0"),
        ({"format": "other"}, "its format is 'other'"),
        ({"fit": {"type": "eval"}}, "damaged"),
    ],
)
def test_load_rejects_an_unsupported_header(path, header_changes, message):
    rewrite_archive(path, header_changes)
    with pytest.raises(mixdc.InputError, match=message):
        mixdc.load(path)


def test_save_keeps_the_previous_file_if_the_disk_fills(fit, path, monkeypatch):
    expected, write_bytes = path.read_bytes(), Path.write_bytes

    def write_partially(self, content):
        write_bytes(self, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    assert path.read_bytes() == expected and list(path.parent.iterdir()) == [path]


def test_save_rejects_a_name_of_unsupported_type(tmp_path):
    fit = mixdc.fit(pd.DataFrame({Fraction(1, 3): [1, 2, 2]}), **SHORT_RUN)
    with pytest.raises(mixdc.InputError, match="Fraction.*cannot be saved"):
        fit.save(tmp_path / "fit.mixdc")


def test_save_rejects_a_time_zone_that_load_could_not_restore(tmp_path):
    dates = pd.date_range("2020", periods=5, tz="dateutil/Europe/Paris")
    fit = mixdc.fit(pd.DataFrame({"date": dates}), **SHORT_RUN)
    with pytest.raises(mixdc.InputError, match="could not be loaded again"):
        fit.save(tmp_path / "fit.mixdc")


def test_field_mappings_cover_every_attribute():
    for record_type, attributes in serialization._RECORDS.values():
        assert set(attributes.values()) == {field.name for field in fields(record_type)}


def test_load_reproduces_the_recorded_results_of_a_version_1_file():
    fit, expected = mixdc.load(VERSION_1_PATH), pd.read_csv(VERSION_1_PATH.with_suffix(".csv"))
    rows = expected[list(fit.columns)]
    np.testing.assert_allclose(fit.logpdf(rows), expected["logpdf"])
    np.testing.assert_allclose(fit.predict("bill_length_mm", rows).estimate, expected["mean"])


def test_load_reproduces_a_version_1_paper_fit_with_bounds_and_an_outlier(tmp_path):
    path = VERSION_1_PATH.with_name("version1_paper.mixdc")
    mixdc.load(path).save(tmp_path / "fit.mixdc")
    fit, expected = mixdc.load(tmp_path / "fit.mixdc"), pd.read_csv(path.with_suffix(".csv"))
    rows = expected[list(fit.columns)]
    assert fit.model == "paper" and fit.prior.shared_scales and len(fit.notes) == 1
    np.testing.assert_allclose(fit.logpdf(rows), expected["logpdf"], rtol=1e-6)
    np.testing.assert_allclose(fit.predict("price", rows).estimate, expected["mean"], rtol=1e-6)
