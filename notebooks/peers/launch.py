"""Run a peer in a single-threaded subprocess, and cache its result.

The cache key covers the rows, the settings, the peer's version and its wrapper's source. It omits
mixdc, unlike the key of `run_grid`, so a change to mixdc does not rerun the peers.
"""

import ast
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Hashable, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

import mixdc
from peers.table import TableJson

type Kind = mixdc.Continuous | mixdc.Count | mixdc.Ordinal | mixdc.Nominal

PACKAGE_DIRECTORY = Path(__file__).resolve().parent
SINGLE_THREAD_VARIABLES = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "RAYON", "NUMBA")},
    "POLARS_MAX_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}
_VERSION_TIMEOUT_SECONDS = 120


class Peer(NamedTuple):
    package: str
    module: str
    function: str
    has_own_python: bool = False  # Whether it runs in the Python of the peers' environment.


PEERS = {
    "LightGBM": Peer("lightgbm", "boosting", "fit_chain"),
    "scikit-learn": Peer("scikit-learn", "mixtures", "fit_mixtures"),
    "pyvinecopulib": Peer("pyvinecopulib", "vines", "fit_vines"),
    "lace": Peer("pylace", "crosscat", "fit_crosscat", has_own_python=True),
    "np": Peer("np", "kernels", "fit_np"),
    "statsmodels": Peer("statsmodels", "kernels", "fit_statsmodels"),
    "NumPyro": Peer("numpyro", "nuts", "sample_nuts"),
}


class PeerError(RuntimeError):
    """A peer is not installed, failed or timed out. The message holds no local path."""


def encode_table(
    train: pd.DataFrame, test: pd.DataFrame, columns: Mapping[Hashable, Kind]
) -> tuple[TableJson, np.ndarray]:
    """Return the table for a peer, and the log Jacobian to add to its log density of `test`."""
    rows, n = pd.concat([train, test], ignore_index=True), len(train)
    log_jacobian, kinds, level_counts = np.zeros(len(rows)), "", []
    for name, kind in columns.items():
        if isinstance(kind, mixdc.Continuous):
            rows[name], log_slope = _reduce_skewness(rows[name].to_numpy(), n)
            log_jacobian += log_slope
            kinds += "c"
            level_counts.append(0)
        else:
            levels = range(rows[name].max() + 1) if isinstance(kind, mixdc.Count) else kind.levels
            rows[name] = pd.Index(levels).get_indexer(rows[name].astype(object))
            kinds += "u" if isinstance(kind, mixdc.Nominal) else "o"
            level_counts.append(len(levels))
    # Rounded, so that floating-point noise does not change the cache key.
    values = rows[list(columns)].to_numpy(float).round(8).tolist()
    table = TableJson(train=values[:n], test=values[n:], kinds=kinds, level_counts=level_counts)
    return table, log_jacobian[n:]


def _reduce_skewness(x: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Apply the arcsinh that maximizes the normal likelihood of `x[:n]`; add its log slope."""

    def transform(values: np.ndarray, origin: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
        return np.arcsinh((values - origin) / scale), -np.log(np.hypot(values - origin, scale))

    def compute_log_likelihood(candidate: tuple[float, float]) -> float:
        z, log_slope = transform(x[:n], *candidate)
        return log_slope.mean() - np.log(z.std())

    origins = [0, *np.quantile(x[:n], [0, 0.1, 0.5, 0.9, 1])]
    scales = x[:n].std() * np.geomspace(0.03, 30, 10)
    z, log_slope = transform(x, *max(product(origins, scales), key=compute_log_likelihood))
    return (z - z[:n].mean()) / z[:n].std(), log_slope - np.log(z[:n].std())


def run_peer(
    name: str, job: Mapping[str, object], environment: str = "", timeout: float = 600
) -> Any:
    """Return the peer's function applied to `job`, its keyword arguments, as decoded from JSON.

    `environment` is the directory of the environment of lace and R, or "" for the current one.
    A timeout is cached too, until a call allows more seconds.
    """
    if not (version := get_version(name, environment)):
        raise PeerError("not installed")
    paths = [PACKAGE_DIRECTORY / f"{stem}.py" for stem in ("__main__", "table", PEERS[name].module)]
    sources = [ast.dump(ast.parse(path.read_bytes())) for path in paths]
    if name == "np":
        sources.append((PACKAGE_DIRECTORY / "bandwidths.R").read_text(encoding="utf-8"))
    memory = joblib.Memory(os.environ.get("MIXDC_GRID_CACHE") or ".grid-cache", verbose=0)
    run_cached = memory.cache(_run_job, ignore=["environment", "timeout"])
    arguments = (name, json.dumps(job), [version, *sources], environment, timeout)
    outcome = run_cached(*arguments)
    if outcome.get("timeout", timeout) < timeout:
        outcome, _ = run_cached.call(*arguments)
    if "timeout" in outcome:
        raise PeerError(f"timed out after {outcome['timeout']:g} s")
    return outcome["result"]


def _run_job(
    name: str, job: str, cache_key: list[str], environment: str, timeout: float
) -> dict[str, Any]:
    peer = PEERS[name]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "job.json")
        path.write_text(job)
        command = [_get_python(peer, environment), "-m", "peers", peer.module, peer.function, path]
        try:
            run_command(command, environment, timeout)
        except subprocess.TimeoutExpired:
            return {"timeout": timeout}
        return {"result": json.loads(path.read_text())}


def _get_python(peer: Peer, environment: str) -> str | Path:
    is_separate = peer.has_own_python and environment
    return Path(environment, "bin", "python").absolute() if is_separate else sys.executable


@cache
def get_version(name: str, environment: str = "") -> str:
    """Return the peer's version, or "" if it is not installed."""
    peer = PEERS[name]
    script = f"import importlib.metadata as m; print(m.version({peer.package!r}))"
    command = [_get_python(peer, environment), "-c", script]
    if name == "np":
        command = ["Rscript", "-e", 'cat(packageDescription("np")$Version)']
    try:
        return run_command(command, environment, _VERSION_TIMEOUT_SECONDS).strip()
    except PeerError, FileNotFoundError:
        return ""


def run_command(command: list[str | Path], environment: str, timeout: float) -> str:
    """Run `command` on one thread, with `environment` first on PATH, and return its stdout."""
    # Jupyter sets MPLBACKEND to a backend that the peers' environment lacks.
    variables = os.environ | SINGLE_THREAD_VARIABLES | {"MPLBACKEND": "agg"}
    if environment:
        variables["PATH"] = f"{Path(environment, 'bin').absolute()}{os.pathsep}{variables['PATH']}"
    completed = subprocess.run(
        command,
        cwd=PACKAGE_DIRECTORY.parent,
        env=variables,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    if completed.returncode:
        # The message names only the exception's type, since its text may hold a local path.
        exception_name = completed.stderr.strip().rpartition("\n")[2].partition(":")[0]
        error = PeerError(f"failed ({exception_name})")
        error.add_note(completed.stderr)
        raise error
    return completed.stdout
