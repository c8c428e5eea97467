"""Grids resume, never reuse a stale result, and give the same results on a Dask cluster."""

import importlib
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import distributed
import numpy as np
import pytest
from IPython.core.compilerop import CachingCompiler

from mixdc.reporting.grid import run_grid
from mixdc.reporting.grid.fingerprint import compute_digest, compute_package_digest

NOTEBOOK = """
import dataclasses, functools
import numpy as np
import pandas as pd
lazy import fractions

scale = 2.0
table = pd.DataFrame({"x": [1, 2], "label": ["a", "b"]})
double, triple = lambda n: 2 * n, lambda n: 3 * n

@dataclasses.dataclass
class Truth:
    shift: float
    def compute_mean(self):
        return self.shift + 1

@functools.cache
def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)

def compute_cell(n, power=1):
    "A docstring."
    labels = [label for label in ("a", "b") if label in {"a", "c", "d"}]
    total = np.sum(table.x) + len(labels) + double(n) + fractions.Fraction(1, 2)
    return scale * factorial(n) ** power + Truth(0).compute_mean() + total
"""
IMPORTING_NOTEBOOK = """
def compute_cell(n):
    from grid_outer import get_offset
    return n + get_offset()
"""


def define_function(source, has_source=True):
    """Execute `source` as IPython does, or else as a string whose source cannot be retrieved."""
    namespace = {"__name__": "__main__"}
    file_name = CachingCompiler().cache(source) if has_source else "<string>"
    exec(compile(source, file_name, "exec"), namespace)
    return namespace["compute_cell"]


def test_run_grid_resumes_after_an_interrupt(tmp_path):
    log_path, interrupt_flag = tmp_path / "log", tmp_path / "interrupt"

    def compute_cell(seed):
        if seed == 2 and interrupt_flag.exists():
            raise KeyboardInterrupt
        with log_path.open("a") as file:
            file.write(str(seed))
        return np.random.default_rng(seed).random()

    cells = [{"seed": seed} for seed in range(4)]
    interrupt_flag.touch()
    with pytest.raises(KeyboardInterrupt):
        run_grid(compute_cell, cells, cache=tmp_path / "cache")
    interrupt_flag.unlink()
    actual = run_grid(compute_cell, cells, cache=tmp_path / "cache")
    assert log_path.read_text() == "0123"
    assert actual == run_grid(compute_cell, cells, n_jobs=2, cache=tmp_path / "other")


@pytest.mark.parametrize("byte_count", [0, 5])
def test_run_grid_recomputes_a_truncated_entry(tmp_path, byte_count):
    cells = [{"base": 2, "exp": 100}]
    run_grid(pow, cells, cache=tmp_path)
    (entry,) = tmp_path.iterdir()
    expected = entry.read_bytes()
    entry.write_bytes(expected[:byte_count])
    assert run_grid(pow, cells, cache=tmp_path) == [2**100]
    assert entry.read_bytes() == expected


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("scale *", "scale /"),
        ("scale = 2.0", "scale = 3.0"),
        ("power=1", "power=2"),
        ("n * factorial", "n + factorial"),
        ("shift + 1", "shift + 2"),
        ("[1, 2]", "[1, 3]"),
        ('"c"', '"b"'),
        ("np.sum", "np.max"),
        ("double, triple", "triple, double"),
    ],
)
def test_run_grid_recomputes_after_a_code_change(tmp_path, old, new, has_source):
    original = define_function(NOTEBOOK, has_source)
    changed = define_function(NOTEBOOK.replace(old, new), has_source)
    run_grid(original, [{"n": 3}], cache=tmp_path)
    actual = run_grid(changed, [{"n": 3}, {"n": 4}], cache=tmp_path)
    assert actual == [changed(3), changed(4)] and original(3) != changed(3)


@pytest.mark.parametrize("has_source", [True, False])
def test_run_grid_tracks_modules_imported_inside_the_function(tmp_path, monkeypatch, has_source):
    def unload_modules():
        for name in ("grid_inner", "grid_outer"):
            sys.modules.pop(name, None)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "grid_outer.py").write_text("from grid_inner import get_offset")
    inner_path = tmp_path / "grid_inner.py"
    inner_path.write_text("def get_offset(): return 10")
    importlib.invalidate_caches()
    unload_modules()
    function = define_function(IMPORTING_NOTEBOOK, has_source)
    run = partial(run_grid, function, [{"n": 1}], cache=tmp_path / "cache")
    assert run() == [11]
    inner_path.write_text("def get_offset(): return 20")
    assert run() == [11]  # The old code is still loaded, and must not be cached as the new code.
    unload_modules()
    assert run() == [21]


def test_compute_digest_ignores_comments_and_the_process(tmp_path):
    script_path = tmp_path / "script.py"
    script_path.write_text(
        "# A comment.\nunused = 1\n"
        + NOTEBOOK.replace("A docstring", "Another docstring")
        + "from mixdc.reporting.grid.fingerprint import compute_digest\n"
        + "print(compute_digest(compute_cell))"
    )
    actual = subprocess.check_output([sys.executable, script_path], text=True)
    assert actual.strip() == compute_digest(define_function(NOTEBOOK))


@pytest.mark.parametrize(
    ("file_name", "affects_results"),
    [("prior.py", True), ("sampler/moves/split.py", True), ("reporting/plots.py", False)],
)
def test_compute_package_digest_covers_code_that_affects_results(
    tmp_path, file_name, affects_results
):
    def write_and_digest(source):
        (tmp_path / file_name).write_text(source)
        return compute_package_digest(tmp_path)

    (tmp_path / file_name).parent.mkdir(parents=True, exist_ok=True)
    original = write_and_digest('"First."\nscale = 1')
    assert write_and_digest('"Second."\nscale = 1  # A comment.') == original
    assert (write_and_digest('"First."\nscale = 2') != original) == affects_results


def test_run_grid_survives_the_loss_of_a_dask_worker(tmp_path):
    started, released = tmp_path / "started", tmp_path / "released"
    started.mkdir()

    def compute_cell(seed):
        import os

        (started / str(os.getpid())).touch()
        while not released.exists():
            time.sleep(0.05)
        return np.random.default_rng(seed).normal(size=3).tolist()

    cells = [{"seed": seed} for seed in range(6)]
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address=None
        ) as cluster,
        ThreadPoolExecutor(1) as executor,
    ):
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
        workers = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            future = executor.submit(
                run_grid, compute_cell, cells, scheduler=address, cache=tmp_path / "a"
            )
            while not (started / str(workers[0].pid)).exists() and not future.done():
                time.sleep(0.05)
            workers[0].kill()  # In the middle of a cell.
            released.touch()
            actual = future.result(timeout=120)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert {path.name for path in started.iterdir()} == {str(worker.pid) for worker in workers}
    assert actual == run_grid(compute_cell, cells, cache=tmp_path / "b")
