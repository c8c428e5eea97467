"""The measurements of mixdc in 10_benchmarks. `timing.run_measurement` calls each one."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from scipy import special
lazy import pyreadstat

import mixdc
from mixdc.datasets.benchmarks import Split
from support.timing import time_python
lazy from mixdc.reporting.files import read_table

type Options = Mapping[str, object]

_GROUP_COUNT, _FACTOR_COUNT = 3, 3
_KIND_CYCLE = ("continuous", "ordinal", "nominal", "count", "ordinal")
_MISSING_FRACTION = 0.2
LARGE_FIT_COLUMN_COUNT = 8
ITERATION_COMPONENT_COUNT = 10
_TIMED_ITERATION_COUNT = 50
_FIRST_FIT_SCRIPT = "import mixdc; mixdc.fit(mixdc.datasets.load('penguins')[:200], seed=1)"
_IMPORT_SCRIPT = "import numba, pandas, scipy.stats"


def simulate_survey(
    row_count: int, column_count: int, seed: int, level_count: int = 4
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return rows and kinds: three overlapping groups and three factors, in columns of all kinds.

    The distribution depends on `seed` and `column_count`, and a shorter table is a prefix of a
    longer one. Each nominal column has `level_count` levels.
    """
    rng = np.random.default_rng(seed)
    means = rng.normal(0, 0.5, (_GROUP_COUNT, column_count))
    loadings = rng.normal(0, 0.3, (_FACTOR_COUNT, column_count))
    noise = rng.normal(size=(row_count, 1 + _FACTOR_COUNT + column_count))
    group_noise, factors, errors = np.split(noise, [1, 1 + _FACTOR_COUNT], axis=1)
    groups = (_GROUP_COUNT * special.ndtr(group_noise[:, 0])).astype(int)
    latent = means[groups] + factors @ loadings + 0.7 * errors
    labels = [f"level {k}" for k in range(level_count)]
    transforms = {
        "continuous": lambda z: np.exp(z / 2),
        "ordinal": lambda z: 1 + (7 * special.ndtr(z)).astype(int),
        "nominal": lambda z: pd.Categorical.from_codes(
            (level_count * special.ndtr(z)).astype(int), labels
        ),
        "count": lambda z: np.exp(1 + z / 2).astype(int),
    }
    kinds = {f"x{j}": _KIND_CYCLE[j % len(_KIND_CYCLE)] for j in range(column_count)}
    columns = {name: transforms[kinds[name]](z) for name, z in zip(kinds, latent.T, strict=True)}
    return pd.DataFrame(columns), kinds


def _time_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    start = time.process_time()
    return function(), time.process_time() - start


@cache
def _load_compiled_code(model: str = "auto") -> None:
    """Compile or load a model's sampler and density, so that later timings exclude that."""
    rows, kinds = simulate_survey(30, 5, seed=0)
    mixdc.fit(rows, kinds, model, chains=1, warmup=4, draws=4, thin=1, seed=0).logpdf(rows)


def _time_fit(
    rows: pd.DataFrame, kinds: Mapping, model: str = "auto", **options: object
) -> tuple[mixdc.Fit, dict[str, float]]:
    _load_compiled_code(model)
    start = time.perf_counter()
    fit, cpu_seconds = _time_call(lambda: mixdc.fit(rows, kinds, model, **options))
    return fit, {"cpu_seconds": cpu_seconds, "wall_seconds": time.perf_counter() - start}


def measure_fits(
    split: Split, runs: Sequence[Options], seed: int, timed_row_count: int = 0
) -> dict:
    """Fit with each run's options, and return its times, verdict and test log densities."""
    trials = []
    for options in runs:
        fit, times = _time_fit(split.train, split.columns, seed=seed, **options)
        trial = times | {"converged": fit.converged, "draw_count": fit.m.size}
        trial["log_density"] = fit.logpdf(split.test)
        if timed_row_count:
            # Simulated rows, since `logpdf` would evaluate repeated test rows only once.
            rows = fit.sample(timed_row_count, seed=seed)
            trial["logpdf_seconds"] = _time_call(partial(fit.logpdf, rows))[1]
        trials.append(trial)
    return {"trials": trials}


def measure_mixing(
    rows: pd.DataFrame, kinds: Mapping, probes: pd.DataFrame, options: Options, seed: int
) -> dict:
    """Return the times of a fit, and its log density at `probes`, (chains, draws, probes)."""
    fit, times = _time_fit(rows, kinds, seed=seed, **options)
    return times | {"traces": fit.logpdf(probes, per_draw=True)}


def measure_large_fit(row_count: int, test_row_count: int, seed: int, options: Options) -> dict:
    """Fit a simulated survey, and score test rows that are the same for every `row_count`."""
    rows, kinds = simulate_survey(test_row_count + row_count, LARGE_FIT_COLUMN_COUNT, seed)
    fit, times = _time_fit(rows[test_row_count:], kinds, seed=seed, **options)
    # Linux only. getrusage would report the parent's peak if that is larger.
    status = Path("/proc/self/status")
    peak_kib = status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else "nan"
    return times | {
        "peak_gigabytes": float(peak_kib) * 1024 / 1e9,
        "converged": fit.converged,
        "log_density": fit.logpdf(rows[:test_row_count]),
    }


def measure_iterations(surveys: Mapping[int, Mapping[str, int]], row_count: int, seed: int) -> dict:
    """Return the CPU seconds of one iteration, for each set of arguments of `simulate_survey`.

    Two fits differ only in their number of iterations, so their fixed costs cancel.
    """
    prior = mixdc.Prior(fixed_components=ITERATION_COMPONENT_COUNT)
    options = dict(prior=prior, chains=1, warmup=10, draws=1, seed=seed)
    results = {}
    for key, arguments in surveys.items():
        rows, kinds = simulate_survey(row_count, seed=seed, **arguments)
        # The first fit absorbs one-time costs, such as imports and page faults.
        _, short, long = (
            _time_fit(rows, kinds, thin=thin, **options)[1]["cpu_seconds"]
            for thin in (1, 1, 1 + _TIMED_ITERATION_COUNT)
        )
        results[key] = (long - short) / _TIMED_ITERATION_COUNT
    return results


def measure_features(
    shape: tuple[int, int], query_row_count: int, suffixes: Sequence[str], seed: int
) -> dict:
    """Return the CPU seconds of each operation on a simulated survey of `shape`."""
    rows, kinds = simulate_survey(query_row_count + shape[0], shape[1], seed)
    train = rows[query_row_count:]
    fit, times = _time_fit(train, kinds, seed=seed)
    weights = np.random.default_rng(seed).lognormal(0, 0.5, len(train)) * np.sqrt(train["x0"])
    _, weighted_times = _time_fit(train, kinds, seed=seed, survey_weights=weights.to_numpy())
    results = {"fit": times["cpu_seconds"], "fit, survey_weights": weighted_times["cpu_seconds"]}
    # The first pass loads compiled code, and the second overwrites its times.
    for queries in (rows[:2], rows[:query_row_count]):
        is_missing = np.random.default_rng(seed).random(queries.shape) < _MISSING_FRACTION
        operations = {
            "logpdf": partial(fit.logpdf, queries),
            "predict, mean": partial(fit.predict, "x0", queries),
            "predict, median": partial(fit.predict, "x0", queries, 0.5),
            "cdf": partial(fit.cdf, queries, given=queries.columns[1:]),
            "sample": partial(fit.sample, len(queries), seed=seed),
            "impute": partial(fit.impute, queries.mask(is_missing), 5, seed),
        }
        results |= {name: _time_call(operation)[1] for name, operation in operations.items()}
    for sample in (train[:50], train):
        estimate_effect = partial(fit.average_effect, "x0", "x2", sample, seed=seed)
        results["average_effect"] = _time_call(estimate_effect)[1]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "survey.mixdc")
        results["save"] = _time_call(partial(fit.save, path))[1]
        results["load"] = _time_call(partial(mixdc.load, path))[1]
        for suffix in suffixes:
            _write_table(train, path := path.with_suffix(suffix))
            read_table(path)  # Imports the format's library.
            results[f"read_table, {suffix}"] = _time_call(partial(read_table, path))[1]
    return results


def _write_table(rows: pd.DataFrame, path: Path) -> None:
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), str)).reset_index(drop=True)
    {
        ".csv": lambda: rows.to_csv(path, index=False),
        ".parquet": lambda: rows.to_parquet(path),
        ".xlsx": lambda: rows.to_excel(path, index=False),
        ".dta": lambda: pyreadstat.write_dta(rows, path),
        ".sav": lambda: pyreadstat.write_sav(rows, path),
        ".xpt": lambda: pyreadstat.write_xport(rows, path),
    }[path.suffix]()


def measure_report(shape: tuple[int, int], seed: int) -> dict:
    """Return the wall seconds of a default report on a CSV file, and of its fit alone."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "survey.csv")
        _write_table(simulate_survey(*shape, seed)[0], path)
        table = read_table(path)
        report = ["mixdc", "report", path, "--out", path.with_suffix(".html"), "--seed", str(seed)]
        papermill = ["papermill", "table_report.ipynb", path.with_suffix(".ipynb")]
        parameters = ["-p", "table", path, "-p", "seed", str(seed)]
        return {
            "fit": _time_fit(table.data, table.kinds, seed=seed)[1]["wall_seconds"],
            "command": time_python(["-m", *report]),
            "papermill": time_python(["-m", *papermill, *parameters]),
        }


def measure_startup(repeat_count: int, includes_compilation: bool) -> dict:
    """Return the wall seconds of new processes, with a warm and with an empty numba cache."""
    time_python(["-c", _FIRST_FIT_SCRIPT])
    results = {
        name: median(time_python(["-c", script]) for _ in range(repeat_count))
        for name, script in {"imports": _IMPORT_SCRIPT, "warm": _FIRST_FIT_SCRIPT}.items()
    }
    if includes_compilation:
        with tempfile.TemporaryDirectory() as directory:
            results["cold"] = time_python(["-c", _FIRST_FIT_SCRIPT], NUMBA_CACHE_DIR=directory)
    return results
