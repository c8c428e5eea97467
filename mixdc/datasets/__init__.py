"""Two real tables that ship with the package.

anes96: 944 respondents to the 1996 American National Election Studies, as extracted in
statsmodels. Public domain. Columns are renamed, and three of them labelled:

    age                 years
    education           seven ordered labels
    income_bracket      household income, from 1 (under $3,000) to 24 ($105,000 and over)
    town_population     of the census place, in thousands
    tv_news_days        times a week that the respondent watches the news, 0 to 7
    own_ideology        from 1 (extremely liberal) to 7 (extremely conservative)
    clinton_ideology    where the respondent places Clinton on that scale
    dole_ideology       where the respondent places Dole
    party               seven ordered labels
    vote                the expected vote, Clinton or Dole

penguins: 344 penguins of the Palmer Archipelago, some with missing values. Collected by Kristen
Gorman and Palmer Station LTER, and published under CC0 in the R package palmerpenguins (Horst,
Hill and Gorman, 2020).
"""

from pathlib import Path

import pandas as pd

from mixdc.exceptions import InputError

CREDITS = {
    "anes96": "The 1996 American National Election Studies, as in statsmodels (public domain).",
    "penguins": "Palmer penguins: Gorman and Palmer Station LTER; Horst, Hill and Gorman (CC0).",
}

_ORDERED_LABELS = {
    "education": [
        "Grades 1-8",
        "Some high school",
        "High school",
        "Some college",
        "College degree",
        "Master's degree",
        "PhD",
    ],
    "party": [
        "Strong Democrat",
        "Weak Democrat",
        "Leans Democrat",
        "Independent",
        "Leans Republican",
        "Weak Republican",
        "Strong Republican",
    ],
}


def load(name: str) -> pd.DataFrame:
    """Return a bundled data set.

    Parameters
    ----------
    name : {"anes96", "penguins"}
        The module's docstring describes both, and `CREDITS` gives their sources.

    Returns
    -------
    DataFrame
        Columns whose labels have an order are ordered categoricals.

    Examples
    --------
    >>> load("anes96").shape
    (944, 10)
    """
    if name not in CREDITS:
        raise InputError(f"Unknown data set {name!r}; name must be one of {list(CREDITS)}.")
    dtypes = {
        column: pd.CategoricalDtype(labels, ordered=True)
        for column, labels in _ORDERED_LABELS.items()
    }
    return pd.read_csv(Path(__file__).with_name(f"{name}.csv"), dtype=dtypes)
