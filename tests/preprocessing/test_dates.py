"""Dates in every supported representation are fitted, queried, saved and returned as dates."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mixdc
from mixdc import Date
from mixdc.inference import infer_kind
from mixdc.preprocessing.dates import convert_to_local_times, count_units, parse_dates

pytestmark = pytest.mark.filterwarnings("error", "ignore::mixdc.ConvergenceWarning")
SHORT_RUN = dict(chains=1, warmup=60, draws=30, seed=0, progress=False)

rng = np.random.default_rng(0)
ELAPSED_DAYS = rng.integers(0, 700, 200)
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(ELAPSED_DAYS, "D"))
TIMES = DAYS + pd.to_timedelta(rng.integers(4 * 3600, 86_400, 200), "s")
REPRESENTATIONS = {
    "datetime64": (DAYS, Date()),
    "nanoseconds": (DAYS.astype("datetime64[ns]"), Date()),
    "date objects": (DAYS.dt.date, Date()),
    "arrow dates": (DAYS.dt.date.astype("date32[pyarrow]"), Date()),
    "arrow timestamps": (TIMES.astype("timestamp[us][pyarrow]"), Date("second")),
    "text": (DAYS.dt.strftime("%Y-%m-%d"), Date()),
    "text with times": (TIMES.dt.strftime("%Y-%m-%dT%H:%M:%SZ"), Date("second")),
    "compact text": (DAYS.dt.strftime("%Y%m%d"), Date()),
    "integers": (DAYS.dt.strftime("%Y%m%d").astype("Int64"), Date()),
    "floats": (DAYS.dt.strftime("%Y%m%d").astype(float), Date()),
    "time zone": (TIMES.dt.tz_localize("Europe/Paris"), Date("second")),
    "local midnights": (DAYS.dt.tz_localize("America/New_York"), Date()),
    "microseconds": (TIMES + pd.to_timedelta(ELAPSED_DAYS * 1001, "us"), Date("millisecond")),
    "quarters": (DAYS.dt.to_period("Q"), Date("month", 3)),
    "mondays": (DAYS.dt.to_period("W").dt.start_time, Date("day", 7, 4)),
}


@pytest.mark.parametrize("name", REPRESENTATIONS)
def test_fit_returns_dates_in_the_representation_of_the_data(name, tmp_path):
    dates, expected_kind = REPRESENTATIONS[name]
    x = ELAPSED_DAYS + np.random.default_rng(1).normal(0, 30, len(dates))
    data = pd.DataFrame({"date": dates.mask(dates.index < 10), "x": x})
    mixdc.fit(data, **SHORT_RUN).save(tmp_path / "fit.mixdc")
    fit = mixdc.load(tmp_path / "fit.mixdc")
    assert fit.columns["date"] == expected_kind and "dates in steps of" in repr(fit)
    assert np.isfinite(fit.logpdf(data)).all()

    samples, imputed = fit.sample(200, seed=0).date, fit.impute(data, seed=0)[0].date
    assert samples.dtype == imputed.dtype == dates.dtype
    assert infer_kind(samples) == expected_kind
    pd.testing.assert_series_equal(imputed[10:], data.date[10:])
    expected = parse_dates(dates)
    assert (parse_dates(imputed) - expected)[:10].abs().median() < pd.Timedelta(days=100)
    for statistic in ("mean", 0.5):
        actual = fit.predict("date", data, statistic).estimate
        assert (actual - expected).abs().median() < pd.Timedelta(days=45)
    assert (fit.sample(3, {"date": dates[0]}, seed=0).date == dates[0]).all()


@pytest.fixture(scope="module")
def fit():
    return mixdc.fit(pd.DataFrame({"date": DAYS, "x": np.sin(DAYS.index)}), **SHORT_RUN)


def test_queries_agree_across_representations_and_intervals(fit):
    day = pd.Timestamp("2020-06-30")
    spellings = (day, day.date(), "2020-06-30", 20200630, day + pd.Timedelta(hours=18))
    assert len({fit.logpdf({"date": value})[0] for value in spellings}) == 1
    june = pd.date_range("2020-06-01", day)
    expected = np.exp(fit.logpdf({"date": june})).sum()
    interval = pd.Interval(june[0], day, "both")
    assert np.exp(fit.logpdf({"date": interval})) == pytest.approx(expected, rel=1e-4)
    difference = np.diff(fit.cdf({"date": ["2020-05-31", "2020-06-30"]}))
    assert difference == pytest.approx(expected, rel=1e-4)
    assert fit.sample(50, {"date": interval}, seed=0).date.isin(june).all()


def test_impute_follows_the_representation_of_the_query(fit):
    rows = pd.DataFrame({"date": ["2020-06-30", None]})
    assert fit.impute(rows, seed=0)[0].date.str.fullmatch(r"\d{4}-\d\d-\d\d").all()
    assert fit.impute({"date": [np.nan]}, seed=0)[0].date.dtype == DAYS.dtype


@pytest.mark.parametrize("value", ["2021-02-30", "06/07/2020", 2020, 20201301, True])
def test_queries_reject_a_value_that_is_not_a_date(fit, value):
    with pytest.raises(mixdc.InputError, match="'date' holds .* where a date is expected"):
        fit.logpdf({"date": value})


def test_queries_warn_on_a_date_outside_the_data(fit):
    with pytest.warns(mixdc.DataWarning, match="'date' is given as 2030-01-01"):
        fit.predict("x", {"date": "2030-01-01"})


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.dates(), st.sampled_from(["month", "day", "second", "millisecond"]))
def test_convert_to_local_times_inverts_count_units(date, unit):
    expected = np.array([date], dtype="datetime64[us]")
    assert convert_to_local_times(count_units(expected, unit), unit) == expected
