"""Run each measurement of 10_benchmarks in a new process, and cache its result."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from peers.launch import PACKAGE_DIRECTORY, SINGLE_THREAD_VARIABLES

from mixdc.reporting.grid import run_grid

_WORKER_SCRIPT = """
import pathlib, pickle, sys
path = pathlib.Path(sys.argv[1])
function, arguments = pickle.loads(path.read_bytes())
path.write_bytes(pickle.dumps(function(**arguments)))
"""


def time_python(
    arguments: Sequence[str | Path], timeout: float | None = None, **variables: str
) -> float:
    """Return the wall seconds of a new Python process, with extra environment `variables`."""
    start = time.perf_counter()
    completed = subprocess.run(
        [sys.executable, *arguments],
        cwd=PACKAGE_DIRECTORY.parent,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    if completed.returncode:
        raise RuntimeError(completed.stderr)
    return time.perf_counter() - start


def run_measurement(
    function: Callable[..., dict], timeout: float, thread_count: int = 1, **arguments: object
) -> dict:
    """Return `function(**arguments)` from the cache or a new process, or {} after a timeout."""
    cell = dict(function=function, arguments=arguments, timeout=timeout, thread_count=thread_count)
    return run_grid(_call_in_subprocess, [cell])[0]


def _call_in_subprocess(
    function: Callable[..., dict], arguments: dict[str, object], timeout: float, thread_count: int
) -> dict:
    variables = SINGLE_THREAD_VARIABLES | {"NUMBA_NUM_THREADS": str(thread_count)}
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "call.pickle")
        path.write_bytes(pickle.dumps((function, arguments)))
        try:
            time_python(["-c", _WORKER_SCRIPT, path], timeout, **variables)
        except subprocess.TimeoutExpired:
            return {}
        return pickle.loads(path.read_bytes())
