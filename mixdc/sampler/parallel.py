"""Run chains in threads, with a progress bar and prompt cancellation on Ctrl-C."""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np
from tqdm import tqdm

from mixdc._numba.jit import get_thread_count

REFRESH_INTERVAL_SECONDS = 0.2
PROGRESS_DELAY_SECONDS = 0.5  # a shorter run shows no bar


def run_in_threads(
    jobs: Sequence[Iterator[None]],
    label: str,
    step_count: int,
    stop_flag: np.ndarray,
    show_progress: bool | None,
) -> None:
    """Exhaust the iterators `jobs`, which yield `step_count` times in total.

    Any exception, including KeyboardInterrupt, sets `stop_flag[0]` and propagates. The flag is a
    boolean array so that compiled code can poll it. If `show_progress` is None, the bar appears
    in terminals and notebooks.
    """
    if show_progress is None:
        is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        show_progress = is_interactive and "TQDM_DISABLE" not in os.environ
    completed_steps = [0] * len(jobs)

    def run_job(index: int) -> None:
        for _ in jobs[index]:
            completed_steps[index] += 1
            if stop_flag[0]:
                return

    pool = ThreadPoolExecutor(min(len(jobs), get_thread_count()))
    try:
        with tqdm(
            total=step_count,
            desc=label,
            disable=not show_progress,
            delay=PROGRESS_DELAY_SECONDS,
            leave=False,
        ) as bar:
            pending = {pool.submit(run_job, index) for index in range(len(jobs))}
            while pending:
                finished, pending = wait(pending, REFRESH_INTERVAL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                bar.update(sum(completed_steps) - bar.n)
    except BaseException:
        stop_flag[0] = True
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
