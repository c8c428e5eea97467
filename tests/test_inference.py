"""Kinds are inferred from values, regardless of dtype, and unusable columns are reported."""

import numpy as np
import pandas as pd
import pytest

from mixdc import Continuous, Count, Date, InputError, Nominal, Ordinal
from mixdc.inference import complete_kind, infer_kind, unusable_columns

ROW_COUNT = 1000
rng = np.random.default_rng(0)
normal, uniform = rng.normal(size=ROW_COUNT), rng.random(ROW_COUNT)
visits = rng.negative_binomial(1, 0.2, ROW_COUNT)
amount = np.exp(normal)

CASES = {
    "real": (normal, Continuous()),
    "positive": (amount, Continuous(positive=True)),
    "mostly zero": (amount * (uniform > 0.85), Continuous(lower=0)),
    "nearly all zero": (amount * (uniform > 0.97), Continuous(lower=0)),
    "top-coded": (amount.clip(max=4), Continuous(upper=4, positive=True)),
    "rounded": (normal.round(2), Continuous(step=0.01)),
    "single precision": ((5 * normal).round(1).astype("float32"), Continuous(step=0.1)),
    "halves": ((20 * normal).round() + 0.5, Continuous(step=1, origin=0.5)),
    "grams": (25 * (160 + 20 * normal).round(), Continuous(positive=True, step=25)),
    "few fractions": (rng.choice([0.5, 0.751, 2.0], ROW_COUNT), Ordinal([0.5, 0.751, 2.0])),
    "few tenths": (np.tile([-0.3, 0.1, 0.2, 1.5], 50), Continuous(step=0.1)),
    "share": (uniform, Continuous(upper=1, positive=True)),
    "share with zeros": (uniform * (normal > 0), Continuous(lower=0, upper=1)),
    "rounded share": (uniform.round(2), Continuous(lower=0, upper=1, step=0.01)),
    "eight-digit amounts": (np.round(2e7 + 1e4 * normal), Count(lower=1)),
    "count": (visits, Count()),
    "top-coded count": (visits.clip(max=15), Count(upper=15)),
    "negative": ((10 * normal).round(), Count(lower=None)),
    "prices": ((1e6 * amount).round(), Count(lower=1)),
    "millions": ((5e6 + 50 * normal).round(), Count(lower=1)),
    "rating with a gap": (rng.choice([1, 2, 3, 5], ROW_COUNT), Ordinal([1, 2, 3, 4, 5])),
    "days of a week": (rng.integers(0, 8, ROW_COUNT), Ordinal(range(8))),
    "quarters": (25 * rng.integers(0, 5, ROW_COUNT), Ordinal([0, 25, 50, 75, 100])),
    "two numbers": (rng.choice([0, 10], ROW_COUNT), Ordinal([0, 10])),
    "two rows": ([-0.3, 1.9], Continuous()),
    "constant": ([2.5] * 5, Ordinal([2.5])),
    "booleans with missing": ([True, None, True], Ordinal([False, True])),
    "labels": (["b", "a", None, "c"], Nominal(["a", "b", "c"])),
    "categories": (pd.Categorical([3, 1], [3, 2, 1]), Nominal([3, 2, 1])),
    "ordered": (pd.Categorical(["S"], ["S", "M", "L"], ordered=True), Ordinal(["S", "M", "L"])),
}


@pytest.mark.parametrize("name", CASES)
def test_infer_kind_follows_the_values(name):
    values, expected = CASES[name]
    assert infer_kind(pd.Series(values)) == expected


@pytest.mark.parametrize("dtype", [float, object, "Int64", "Float32", "int16[pyarrow]"])
def test_infer_kind_ignores_the_dtype(dtype):
    assert infer_kind(pd.Series([*visits, None], dtype=dtype)) == Count()


@pytest.mark.parametrize("name", ["rounded", "count", "mostly zero", "few fractions"])
def test_infer_kind_treats_counts_as_repeated_rows(name):
    values, expected = CASES[name]
    unique_values, counts = np.unique(values, return_counts=True)
    assert infer_kind(pd.Series(unique_values), counts) == expected


def test_infer_kind_scales_the_step_with_the_units():
    assert infer_kind(pd.Series(normal.round(2) * np.pi + 1)).step == pytest.approx(0.01 * np.pi)


def test_infer_kind_gives_a_step_to_ties_without_a_grid():
    kind = infer_kind(pd.Series(np.log(amount.round(2) + 0.5)))
    assert kind.step > 0 and kind.origin is None


def test_infer_kind_does_not_restrict_the_sign_without_warps():
    assert infer_kind(pd.Series(amount), warps=False) == Continuous()


def test_unusable_columns_gives_reasons_that_quote_no_cell():
    data = pd.DataFrame(
        {
            "usable": normal[:50],
            "id": [f"person {i}" for i in range(50)],
            "duration": pd.to_timedelta(range(50), "s"),
            "row": range(50),
            "empty": np.nan,
            "mixed": [*range(49), "refused"],
            "lists": [[1]] * 50,
        }
    )
    reasons = unusable_columns(data)
    assert list(reasons) == list(data)[1:]
    causes = [
        "identifier",
        "durations",
        "numbers the rows",
        "no values",
        "numbers and text",
        "lists",
    ]
    for (name, reason), cause in zip(reasons.items(), causes, strict=True):
        assert repr(name) in reason and cause in reason
    assert not any(cell in str(reasons) for cell in ("person", "refused"))
    assert "id" not in unusable_columns(data, {"id": "nominal"})


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize("labels", [["S", "M", "L"], ["small", "large"]])
def test_complete_kind_rejects_labels_of_unknown_order(labels, dtype):
    with pytest.raises(InputError, match="'size'.*no known order"):
        complete_kind(pd.Series(labels, name="size", dtype=dtype), "ordinal")


@pytest.mark.parametrize(
    "expected", [("low", "high"), ("No", "Yes"), ("2", "10"), ("2020-12-01", "2021-01-01")]
)
def test_complete_kind_orders_declared_labels_by_meaning(expected):
    assert complete_kind(pd.Series(expected[::-1]), "ordinal").levels == expected


def test_complete_kind_keeps_a_chosen_order_of_categories():
    series = pd.Series(pd.Categorical(["L"], ["S", "M", "L"]))
    assert complete_kind(series, "ordinal").levels == ("S", "M", "L")


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize(
    "scale",
    [
        "1 - Strongly disagree|2 - Disagree|4 - Agree|10 - Strongly agree",
        "1 Not at all|2|3|4 Very much",
        "(1) never|(2) weekly|(3) daily",
        "-2: worse|-1: a bit worse|0: same|1: better",
        "5-9|10-14|15+",
        "$0 to $9,999|$10,000 to $99,999|$100,000 or more",
        "Strongly Disagree|Disagree|Neither agree nor disagree|Agree|Strongly Agree",
        "disagree strongly|disagree somewhat|neutral|agree somewhat|agree strongly",
        "Very dissatisfied|Somewhat dissatisfied|Somewhat satisfied|Very satisfied",
        "Never|Rarely|Sometimes|Often|Always",
    ],
)
def test_infer_kind_orders_numbered_labels_and_standard_scales(scale, dtype):
    expected = scale.split("|")
    assert infer_kind(pd.Series(sorted(expected * 2), dtype=dtype)) == Ordinal(expected)


@pytest.mark.parametrize(
    "labels",
    [
        "Agree|Disagree|Don't know",
        "1 - Agree|2 - Neutral|3 - Disagree|99 - Refused",
        "6 months|1 year|2 years",
        "4WD|2WD|3M",
        "02134|10001|94110",
        "no|yes",
    ],
)
def test_infer_kind_leaves_other_labels_nominal(labels):
    assert isinstance(infer_kind(pd.Series(labels.split("|"))), Nominal)


sparse_keys = np.random.default_rng(1).choice(10**5, 200, replace=False)
unbalanced_keys = np.repeat(sparse_keys, 1 + visits[:200])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, unbalanced_keys) for name in ("person_id", "RespondentID", "hhid", "ID", "zip5")),
        ("county_fips", unbalanced_keys.astype(float)),
        ("person_id", [f"P{key}" for key in unbalanced_keys]),
        ("nr", np.repeat(np.sort(sparse_keys), 4)),
        ("unit", np.tile(np.arange(100), 5)),
    ],
)
def test_infer_kind_rejects_identifiers(name, values):
    with pytest.raises(InputError, match=f"'{name}'.*identifier.*declare"):
        infer_kind(pd.Series(values, name=name))


@pytest.mark.parametrize("name", ["zip", "ZIP Code", "STATEFIP", "postcode", "clinic_id"])
def test_infer_kind_reads_a_few_numeric_codes_as_nominal(name):
    expected = [2134, 10001, 94110]
    assert infer_kind(pd.Series(expected * 20, name=name)) == Nominal(expected)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("paid", visits),
        ("zip_population", unbalanced_keys),
        ("party_id", np.tile(np.arange(1, 8), 10)),
        ("yr", np.tile(np.arange(1970, 2020), 5)),
        ("day_of_year", np.tile(np.arange(1, 366), 3)),
        ("initial_income", np.repeat(sparse_keys, 4)),
    ],
)
def test_infer_kind_accepts_quantities_that_resemble_identifiers(name, values):
    assert isinstance(infer_kind(pd.Series(values, name=name)), Count | Ordinal)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Continuous(lower=1, upper=1),
        lambda: Continuous(lower=np.nan),
        lambda: Continuous(lower=0, positive=True),
        lambda: Continuous(step=-1),
        lambda: Continuous(positive="no"),
        lambda: Continuous(step=True),
        lambda: Continuous(lower=[0, 1]),
        lambda: Ordinal([[1], [2]]),
        lambda: Date("week"),
        lambda: Date(step=0),
        lambda: Date(origin="2020"),
        lambda: Count(upper=2.5),
        lambda: Ordinal([]),
        lambda: Ordinal("abc"),
        lambda: Ordinal({"low", "high"}),
        lambda: Ordinal([1, 1.0]),
        lambda: Nominal(["a", None]),
        lambda: Nominal(range(10**12)),
    ],
)
def test_kinds_reject_invalid_arguments(build):
    with pytest.raises(InputError):
        build()


def test_unusable_columns_lists_a_sorted_key_only_as_the_first_column():
    data = pd.DataFrame({"key": 61_000 + np.arange(50) ** 2, "total": np.arange(50) ** 3})
    assert list(unusable_columns(data)) == ["key"]
    assert unusable_columns(data.sample(frac=1, random_state=0)) == {}
