"""A finite population, as cells with counts, to draw samples from and measure errors against.

The firm-entry population is one million simulated market-years from the entry and exit game of
Pakes, Ostrovsky and Berry (2007). It is the file ts_master.mat in the replication package of
Norets and Pelenis (Econometrica, 2022): papers/replication_code_eca_disc_cont_mixtures.zip in
https://github.com/anorets/anorets.github.io.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from mixdc import InputError, datasets

_FIRM_ENTRY_COLUMNS = ["market_size", "firms", "entrants", "exits"]


def load(path: str | Path = "") -> pd.Series:
    """Return the count of each non-empty cell of a population.

    Parameters
    ----------
    path : str or Path, optional
        The firm-entry file ts_master.mat, or a CSV file of integers with a column `count` and at
        least two others. By default, the respondents of anes96 are a substitute population.

    Returns
    -------
    Series of int
        Indexed by the cells, in sorted order.

    Examples
    --------
    >>> int(load().sum())
    944
    """
    if path and not Path(path).is_file():
        raise InputError(f"path must be an existing .mat or CSV file; got path={str(path)!r}.")
    table = _read_population(Path(path)) if path else _load_substitute_population()
    if "count" not in table or table.shape[1] < 3:
        raise InputError(f"{path} must have a column 'count' and two others; got {list(table)}.")
    for name in table:
        is_integer = pd.to_numeric(table[name], errors="coerce") % 1 == 0
        if not is_integer.all():
            raise InputError(
                f"Column {name!r} of {path} must hold integers, with no missing values; "
                f"got {table[name][~is_integer].tolist()[0]!r}."
            )
    if (table["count"] < 0).any() or table["count"].sum() == 0:
        raise InputError(f"Column 'count' of {path} must be non-negative, with a positive sum.")
    table = table[table["count"] > 0].astype(np.int64)
    return table.groupby([name for name in table if name != "count"])["count"].sum()


def _load_substitute_population() -> pd.DataFrame:
    survey = datasets.load("anes96")
    return survey.filter(like="ideology").assign(party=survey["party"].cat.codes + 1, count=1)


def _read_population(path: Path) -> pd.DataFrame:
    if path.suffix.lower() != ".mat":
        table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
        # A saved DataFrame index has no header, and is not a column of the population.
        table = table.loc[:, ~table.columns.str.startswith("Unnamed: ")]
        return table.dropna(how="all").rename(columns=str.strip)
    array = loadmat(path).get("ts_master", np.empty(0))
    if array.ndim != 2 or len(_FIRM_ENTRY_COLUMNS) not in array.shape:
        raise InputError(f"{path} must hold a matrix 'ts_master' of {_FIRM_ENTRY_COLUMNS}.")
    rows = array if array.shape[1] == len(_FIRM_ENTRY_COLUMNS) else array.T
    return pd.DataFrame(rows, columns=_FIRM_ENTRY_COLUMNS).assign(count=1)
