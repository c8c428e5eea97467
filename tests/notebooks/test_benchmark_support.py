"""The measurement and comparison code of notebook 10."""

import numpy as np
import pandas as pd
import pytest
from support import comparison, measurements, timing
from support.comparison import DEFAULT, PAPER, SHORT_RUNS


def build_trials(rows):
    trials = pd.DataFrame(rows, columns=["table", "method", "cpu_seconds", "log_density"])
    return trials.assign(score=trials["log_density"].map(np.mean))


@pytest.mark.parametrize(("score", "expected"), [(-6, 1), (-3, 4), (-2, 8), (-1, np.inf)])
def test_compute_time_to_score_requires_every_longer_run_to_reach_it(score, expected):
    trials = build_trials(
        [
            ("a", SHORT_RUNS, 1, -2),
            ("a", SHORT_RUNS, 2, -5),
            ("a", SHORT_RUNS, 4, -3),
            ("a", DEFAULT, 8, -2),
            ("a", PAPER, 16, 0),
            ("b", DEFAULT, 32, 0),
        ]
    )
    assert comparison.compute_time_to_score(trials, "a", score) == expected


def test_compute_leads_pairs_rows_with_the_best_trial_of_the_best_peer():
    trials = build_trials(
        [
            ("a", DEFAULT, 1, np.array([-1.0, -11.0])),
            ("a", PAPER, 1, np.array([0.0, 0.0])),
            ("a", "lace", 1, np.array([-2.0, -14.0])),
            ("a", "lace", 2, np.array([-9.0, -19.0])),
            ("a", "np", 1, np.array([-5.0, -15.0])),
            ("b", DEFAULT, 1, np.array([0.0, 0.0])),
        ]
    )
    actual = comparison.compute_leads(comparison.select_best_trials(trials), ["np", "lace"])
    assert actual.to_dict("index") == {"a": {"peer": "lace", "lead": 2, "error": pytest.approx(1)}}


def test_load_binary_tables_finds_nested_files_and_skips_missing_tables(tmp_path):
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets" / "a.train.data").write_text("0,1\n1,1\n")
    (tmp_path / "datasets" / "a.test.data").write_text("1,0\n")
    actual = comparison.load_binary_tables(str(tmp_path), ["a", "b"])
    assert list(actual) == ["a"]
    assert actual["a"].train.to_numpy().tolist() == [[0, 1], [1, 1]]
    assert actual["a"].test.to_numpy().tolist() == [[1, 0]]


def test_simulate_survey_extends_a_shorter_table():
    short, long = (measurements.simulate_survey(n, 7, seed=0)[0] for n in (20, 50))
    pd.testing.assert_frame_equal(long[:20], short)


def test_run_measurement_returns_the_result_or_nothing_after_a_timeout(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXDC_GRID_CACHE", str(tmp_path))
    assert timing.run_measurement(dict, 120, value=3) == {"value": 3}
    assert timing.run_measurement(dict, 0.001, value=3) == {}
