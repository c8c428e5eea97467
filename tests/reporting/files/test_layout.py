"""Extra header rows, footnotes and summary rows."""

import numpy as np
import pandas as pd
import pytest

from mixdc import InputError
from mixdc.reporting.files.summary_rows import validate_no_summary_rows

ROW_COUNT = 40


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "region": rng.choice(list("NESW"), ROW_COUNT),
            "age": rng.integers(18, 90, ROW_COUNT),
            "income": rng.lognormal(10, 0.5, ROW_COUNT).round(),
        }
    )


def format_summary(frame, label, statistic):
    return f"{label},{frame['age'].agg(statistic):.1f},{frame['income'].agg(statistic):.0f}\n"


@pytest.mark.parametrize(
    "summaries",
    [
        [("", "sum")],
        [("合計", "sum")],
        [("Moyenne", "mean")],
        [("Mediana", "median")],
        [("Mittel", "mean"), ("Streuung", "std")],
        [("Anzahl", "count"), ("Summe", "sum"), ("Mittel", "mean")],
    ],
)
def test_read_table_rejects_summary_rows_in_any_language(read_text, survey, summaries):
    text = survey.to_csv(index=False) + "".join(format_summary(survey, *row) for row in summaries)
    lines = list(range(42, 42 + len(summaries)))
    with pytest.raises(InputError, match=f"--skip-rows {','.join(map(str, lines))},"):
        read_text(text)
    actual = read_text(text, skip_rows=lines).data
    pd.testing.assert_frame_equal(actual, survey, check_dtype=False)
    assert len(read_text(text, keep_rows=lines).data) == ROW_COUNT + len(summaries)


def test_read_table_rejects_total_of_unselected_columns(read_text, survey):
    text = survey.to_csv(index=False) + format_summary(survey, "All", "sum")
    with pytest.raises(InputError, match="line 42 the sum"):
        read_text(text, columns=["region"])


@pytest.mark.parametrize(("index", "summarized"), [(1, slice(None)), (11, slice(10))])
def test_read_table_rejects_leading_totals_and_subtotals(read_text, survey, index, summarized):
    lines = survey.to_csv(index=False).splitlines(keepends=True)
    lines.insert(index, format_summary(survey[summarized], "All", "sum"))
    with pytest.raises(InputError, match=f"line {index + 1} the sum"):
        read_text("".join(lines))


def test_read_table_rejects_total_of_rounded_values(read_text):
    values = np.random.default_rng(1).lognormal(8, 1, (ROW_COUNT, 2))
    frame = pd.DataFrame(np.vstack([values, values.sum(axis=0)]).round(), columns=["a", "b"])
    assert (frame[:-1].sum() != frame.iloc[-1]).any()
    with pytest.raises(InputError, match="line 42 the sum"):
        read_text(frame.to_csv(index=False))


def test_read_table_reports_total_before_its_label(read_text, survey):
    text = survey.assign(region=range(ROW_COUNT)).to_csv(index=False)
    with pytest.raises(InputError, match="line 42 the sum"):
        read_text(text + format_summary(survey, "Total", "sum"))


@pytest.mark.parametrize("last_row", ["New York,,", "Total,52,3010", "Graz,75,4850"])
def test_read_table_keeps_unusual_last_observations(read_text, last_row):
    text = f"city,age,income\nGraz,31,2100\nLinz,44,2750\n{last_row}\n"
    assert len(read_text(text).data) == 3


def test_read_table_keeps_arithmetic_sequences(read_text):
    assert len(read_text("a,b,c\n100,1.25,1\n200,2.5,2\n300,3.75,3\n").data) == 3


def test_validate_no_summary_rows_has_few_false_alarms():
    rng = np.random.default_rng(2)
    for _ in range(100):
        shape = rng.integers(3, 60), rng.integers(1, 5)
        values = rng.lognormal(rng.uniform(0, 6), 1, shape).round(rng.integers(3))
        validate_no_summary_rows([pd.Series(column) for column in values.T], keep_rows=())


@pytest.mark.parametrize(
    "footnote", ["Source: a survey,,\n", "\nProvisional,,\n", "* estimated,,\n"]
)
def test_read_table_rejects_footnotes(read_text, survey, footnote):
    text = survey.to_csv(index=False) + footnote
    line = text.count("\n")
    with pytest.raises(InputError, match=f"Line {line}, .* footnote"):
        read_text(text)
    assert len(read_text(text, skip_rows=[line]).data) == ROW_COUNT
    assert len(read_text(text, keep_rows=[line]).data) == ROW_COUNT + 1


@pytest.mark.parametrize(
    "rows", [[",years,EUR"], ["Where do you live?,Age,Income", "text,integer,decimal"]]
)
def test_read_table_rejects_extra_header_rows(read_text, survey, rows):
    header, *lines = survey.to_csv(index=False).splitlines()
    text = "\n".join([header, *rows, *lines])
    extra_lines = list(range(2, 2 + len(rows)))
    with pytest.raises(InputError, match=f"--skip-rows {','.join(map(str, extra_lines))},"):
        read_text(text)
    actual = read_text(text, skip_rows=extra_lines).data
    pd.testing.assert_frame_equal(actual, survey, check_dtype=False)


def test_read_table_rejects_question_row_above_labels(read_text):
    text = "Q1,Q2\nDo you agree?,Do you smoke?\n" + "Agree,Yes\nDisagree,No\n" * 20
    with pytest.raises(InputError, match="line 2"):
        read_text(text)
    assert len(read_text(text, keep_rows=[2]).data) == 41


def test_read_table_reads_qualtrics_questions_as_labels(read_text):
    identifiers = '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    table = read_text("Q1,Q2\nDo you agree?,Your age\n" + identifiers + "Agree,31\nAgree,44\n")
    assert table.data.to_dict("list") == {"Q1": ["Agree", "Agree"], "Q2": [31, 44]}
    assert table.variable_labels == {"Q1": "Do you agree?", "Q2": "Your age"}


def test_read_table_accepts_years_as_names(read_text):
    actual = read_text("country,2019,2020,2021\nPeru,1,5,2\nChile,7,3,4\n").data
    assert list(actual) == ["country", "2019", "2020", "2021"]


def test_read_table_rejects_header_row_that_lists_options(read_text):
    text = "Q1,Q2,Q3,Q4\nResponse,Response,Response,Bus\n" + "Yes,No,No,Bus\nNo,Yes,No,\n" * 20
    with pytest.raises(InputError, match="--skip-rows 2,"):
        read_text(text)


def test_read_table_keeps_first_row_with_rare_label(read_text):
    assert len(read_text("Q1,Q2\nUnsure,No\n" + "Yes,No\nNo,Yes\n" * 20).data) == 41
