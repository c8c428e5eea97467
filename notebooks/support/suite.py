"""The queue of measurements of 10_benchmarks: those of mixdc and those of its peers."""

import os
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from peers import launch

import mixdc
from mixdc.datasets.benchmarks import Split
from support import measurements
from support.comparison import DEFAULT
from support.measurements import Options
from support.timing import run_measurement

PROBE_COUNT = 50
_NUTS_PRIOR_FIELDS = "fixed_components a sigma_shape sigma_rate mu_precision nu_shape nu_rate"
_TRIAL_FIELDS = "table method cpu_seconds logpdf_seconds draw_count converged log_density"


class Suite:
    """Queue jobs that measure CPU time with `add_*`, and run them together with `run_jobs`.

    A job's key is a tuple that starts with the name of its group. The `time_*` methods measure wall
    time, so they run at once and alone. A measurement that fails to finish has the result {}.
    """

    def __init__(self, peers: Sequence[str], environment: str, timeout: float, seed: int) -> None:
        if unknown_peers := sorted(set(peers) - set(launch.PEERS)):
            raise mixdc.InputError(f"peers must be in {list(launch.PEERS)}; got {unknown_peers}.")
        self.results: dict[tuple, dict] = {}
        self._peers, self._environment, self._timeout, self._seed = (
            peers,
            environment,
            timeout,
            seed,
        )
        self._jobs: dict[tuple, Callable[[], dict]] = {}
        self._peer_errors: dict[tuple, str] = {}
        self._log_jacobians: dict[tuple[str, str], np.ndarray] = {}

    def add_table(
        self,
        name: str,
        split: Split,
        runs_by_method: Mapping[str, Sequence[Options]],
        settings_by_peer: Mapping[str, Options],
        timed_row_count: int = 0,
    ) -> None:
        """Queue the fits of one table. The default fit also times `logpdf` of that many rows."""
        for method, runs in runs_by_method.items():
            row_count = timed_row_count if method == DEFAULT else 0
            arguments = dict(split=split, runs=runs, timed_row_count=row_count)
            self._add_measurement(("table", name, method), measurements.measure_fits, **arguments)
        table, log_jacobian = launch.encode_table(*split)
        for peer, settings in settings_by_peer.items():
            self._log_jacobians[name, peer] = log_jacobian
            self._add_peer(("table", name, peer), peer, {"table": table, **settings})

    def add_mixing(
        self, counts: pd.Series, sample_sizes: Sequence[int], fixed_m: int, warmup: int, draws: int
    ) -> None:
        """Queue NUTS and mixdc with m fixed on the first sample size, and mixdc with m free."""
        cells = counts.index.to_frame(index=False)
        kinds = {name: mixdc.Ordinal(range(x.min(), x.max() + 1)) for name, x in cells.items()}
        sample_cells = partial(cells.sample, replace=True, weights=counts.to_numpy())
        probes = sample_cells(PROBE_COUNT, random_state=self._seed)
        samples = {n: sample_cells(n, random_state=self._seed + 1) for n in sample_sizes}
        options = {"chains": 2, "warmup": warmup, "draws": draws}
        first_n, fixed_prior = sample_sizes[0], mixdc.Prior(fixed_components=fixed_m)

        journal_prior = mixdc.Prior.of("journal", fixed_prior)
        job = {
            "table": launch.encode_table(samples[first_n], probes, kinds)[0],
            "prior": {name: getattr(journal_prior, name) for name in _NUTS_PRIOR_FIELDS.split()},
            "seed": self._seed,
        }
        self._add_peer(("mixing", "NUTS", "journal", first_n, fixed_m), "NumPyro", job | options)
        free_cases = [(model, n, "free") for model in ("journal", "paper") for n in sample_sizes]
        for model, n, m in [("journal", first_n, fixed_m), *free_cases]:
            self._add_measurement(
                ("mixing", "mixdc", model, n, m),
                measurements.measure_mixing,
                rows=samples[n],
                kinds=kinds,
                probes=probes,
                options=options | {"model": model, "prior": None if m == "free" else fixed_prior},
            )

    def add_scaling(
        self,
        row_counts: Sequence[int],
        test_row_count: int,
        fit_options: Options,
        column_counts: Sequence[int],
        level_counts: Sequence[int],
        iteration_row_count: int,
    ) -> None:
        """Queue whole fits by number of rows, and single iterations by columns and by levels."""
        for n in sorted(row_counts, reverse=True):
            arguments = dict(row_count=n, test_row_count=test_row_count, options=fit_options)
            self._add_measurement(("rows", n), measurements.measure_large_fit, **arguments)
        for group, surveys in {
            "columns": {count: {"column_count": count} for count in column_counts},
            "levels": {count: {"column_count": 5, "level_count": count} for count in level_counts},
        }.items():
            arguments = dict(surveys=surveys, row_count=iteration_row_count)
            self._add_measurement((group,), measurements.measure_iterations, **arguments)

    def add_features(
        self, shapes: Sequence[Sequence[int]], query_row_count: int, suffixes: Sequence[str]
    ) -> None:
        """Queue the queries and file operations on a simulated survey of each shape."""
        for shape in shapes:
            arguments = dict(shape=shape, query_row_count=query_row_count, suffixes=suffixes)
            self._add_measurement(("features", *shape), measurements.measure_features, **arguments)

    def run_jobs(self, n_jobs: int) -> None:
        """Run the queue in order. Threads suffice, since each job waits for a subprocess."""
        parallel = joblib.Parallel(n_jobs, backend="threading", batch_size=1)
        results = parallel(joblib.delayed(job)() for job in self._jobs.values())
        self.results = dict(zip(self._jobs, results, strict=True))

    def get_results(self, group: str) -> dict[tuple, dict]:
        """Return the results of a group's finished jobs, by the rest of their keys."""
        return {key[1:]: value for key, value in self.results.items() if key[0] == group and value}

    def collect_trials(self) -> pd.DataFrame:
        """Return one row for each fit of a table. Its score is its mean test log density."""
        records = []
        for (name, method), result in self.get_results("table").items():
            for trial in result["trials"]:
                log_density = trial["log_density"] + self._log_jacobians.get((name, method), 0)
                records.append(trial | dict(table=name, method=method, log_density=log_density))
        trials = pd.DataFrame(records, columns=_TRIAL_FIELDS.split())
        return trials.assign(score=trials["log_density"].map(np.mean))

    def describe_failures(self) -> list[str]:
        """Return the key of each job that has no result, with the reason."""
        timeout_reason = f"timed out after {self._timeout:g} s"
        return [
            f"{', '.join(map(str, key))}: {self._peer_errors.get(key, timeout_reason)}."
            for key, result in self.results.items()
            if not result
        ]

    def time_default_fit(self, split: Split, thread_count: int) -> float:
        arguments = dict(split=split, runs=[{}], seed=self._seed)
        result = run_measurement(
            measurements.measure_fits, self._timeout, thread_count, **arguments
        )
        return result["trials"][0]["wall_seconds"] if result else np.nan

    def time_startup(self, repeat_count: int, includes_compilation: bool) -> dict[str, float]:
        arguments = dict(repeat_count=repeat_count, includes_compilation=includes_compilation)
        return run_measurement(measurements.measure_startup, self._timeout, 2, **arguments)

    def time_report(self, shape: tuple[int, int]) -> dict[str, float]:
        arguments = dict(shape=shape, seed=self._seed)
        return run_measurement(measurements.measure_report, self._timeout, 2, **arguments)

    @staticmethod
    def describe_machine() -> str:
        path = Path("/proc/cpuinfo")
        names = re.findall(r"model name\s*: (.*)", path.read_text() if path.exists() else "")
        name = names[0] if names else platform.machine()
        return f"{os.cpu_count()} cores ({name}) and {platform.system()}"

    def _add_measurement(
        self, key: tuple, function: Callable[..., dict], **arguments: object
    ) -> None:
        arguments["seed"] = self._seed
        self._jobs[key] = partial(run_measurement, function, self._timeout, **arguments)

    def _add_peer(self, key: tuple, peer: str, job: Options) -> None:
        if peer in self._peers:
            self._jobs[key] = partial(self._run_peer, key, peer, job)

    def _run_peer(self, key: tuple, peer: str, job: Options) -> dict:
        try:
            result = launch.run_peer(peer, job, self._environment, self._timeout)
        except launch.PeerError as error:
            self._peer_errors[key] = str(error)
            return {}
        return {"trials": result} if key[0] == "table" else result
