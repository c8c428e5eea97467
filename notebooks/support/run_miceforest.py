# /// script
# requires-python = ">=3.14"
# dependencies = ["miceforest==6.0.5", "lightgbm<4.7"]
# ///
"""Impute with miceforest, which needs an older LightGBM and so runs in its own environment.

Usage: uv run --script run_miceforest.py TABLES.npy IMPUTATION_COUNT RESULT.npz
"""

import sys
import time

import miceforest
import numpy as np
import pandas as pd

if __name__ == "__main__":
    tables, imputation_count = np.load(sys.argv[1]), int(sys.argv[2])
    completed, seconds = [], []
    for seed, table in enumerate(tables):
        start = time.process_time()
        data = pd.DataFrame(table).rename(columns=str)
        kernel = miceforest.ImputationKernel(data, imputation_count, random_state=seed)
        # One column is incomplete, so further iterations would repeat the same regression.
        kernel.mice(1, num_threads=1)
        completed.append([kernel.complete_data(i).to_numpy() for i in range(imputation_count)])
        seconds.append(time.process_time() - start)
    np.savez(sys.argv[3], completed=completed, seconds=seconds)
