"""Resumable experiment grids, on joblib or on a Dask cluster."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import cloudpickle
import joblib
from tqdm import tqdm

from mixdc._atomic import write_atomically
from mixdc.exceptions import InputError
from mixdc.reporting.grid.fingerprint import PACKAGE_DIGEST, compute_digest

__all__ = ["run_grid"]

type Arguments = Mapping[str, object]


def run_grid[Result](
    function: Callable[..., Result],
    cells: Iterable[Arguments],
    n_jobs: int = 1,
    scheduler: str | None = None,
    cache: str | Path | None = None,
) -> list[Result]:
    """Return ``[function(**cell) for cell in cells]``, computing only uncached results.

    Each result is cached when it arrives, under a digest of the code and the arguments.

    Parameters
    ----------
    function : callable
        Must take all its randomness from its arguments.
    cells : iterable of mapping
        The keyword arguments of each call.
    n_jobs : int, default 1
        The number of local processes.
    scheduler : str, optional
        The address of a Dask scheduler, which then replaces the local processes.
    cache : str or Path, optional
        The cache directory. The default is ``$MIXDC_GRID_CACHE``, or else ``.grid-cache``.

    Returns
    -------
    list
        One result per cell, in the order of `cells`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     run_grid(pow, [{"base": 2, "exp": n} for n in (3, 10)], cache=directory)
    [8, 1024]
    """
    cells = list(cells)
    cache_directory = Path(cache or os.environ.get("MIXDC_GRID_CACHE") or ".grid-cache")
    code_digest = compute_digest((PACKAGE_DIGEST, function))
    paths = [cache_directory / f"{compute_digest((code_digest, cell))}.pickle" for cell in cells]
    results: dict[Path, Result] = {}
    for path in paths:
        # A crash of the machine can leave an entry empty or truncated.
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
            results[path] = pickle.loads(path.read_bytes())

    pending = {path: cell for path, cell in zip(paths, cells, strict=True) if path not in results}
    if pending:
        if scheduler:
            finished = _run_on_dask(function, pending, scheduler)
        else:
            finished = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(
                joblib.delayed(_run_cell)(function, *item) for item in pending.items()
            )
        # This process writes the cache, so that workers need no shared file system.
        for path, pickled_result in tqdm(finished, total=len(pending), unit="cell", leave=False):
            write_atomically(path, pickled_result)
            results[path] = pickle.loads(pickled_result)
    return [results[path] for path in paths]


def _run_cell(function: Callable[..., object], path: Path, cell: Arguments) -> tuple[Path, bytes]:
    return path, cloudpickle.dumps(function(**cell))


def _run_on_dask(
    function: Callable[..., object], pending: Mapping[Path, Arguments], scheduler: str
) -> Iterator[tuple[Path, bytes]]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError(
            f'scheduler={scheduler!r} requires Dask. Run pip install -e ".[dask]".'
        ) from None

    with Client(scheduler, set_as_default=False) as client:
        # Pickled here, so that Dask does not interpret a cell's tuples and lists as tasks.
        tasks = [cloudpickle.dumps((function, *item)) for item in pending.items()]
        futures = [client.submit(_run_task, task, PACKAGE_DIGEST, pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _run_task(task: bytes, client_digest: str) -> tuple[Path, bytes]:
    if client_digest != PACKAGE_DIGEST:
        raise InputError(
            "A Dask worker and this process differ in their mixdc code or in their version of "
            "NumPy, SciPy, pandas or numba. Install the same versions and restart the workers."
        )
    return _run_cell(*pickle.loads(task))
