"""Adaptive Bayesian estimation of mixed discrete-continuous distributions.

`fit` estimates the joint distribution of a table and returns a `Fit`, whose methods compute
densities, conditional statistics, samples and imputations.
"""

# Lazy imports let the command line and `mixdc.theory` start without numba and pandas.
from mixdc.exceptions import ConvergenceWarning, DataWarning, InputError
lazy import mixdc.datasets as datasets
lazy import mixdc.inference as inference
lazy from mixdc.fitting import fit
lazy from mixdc.preprocessing.kinds import Continuous, Count, Date, Nominal, Ordinal
lazy from mixdc.prior import Prior
lazy from mixdc.results import Fit, load
lazy from mixdc.theory.rates import minimax_rate

__version__ = "0.2.0"

__all__ = [
    "Continuous",
    "ConvergenceWarning",
    "Count",
    "DataWarning",
    "Date",
    "Fit",
    "InputError",
    "Nominal",
    "Ordinal",
    "Prior",
    "datasets",
    "fit",
    "inference",
    "load",
    "minimax_rate",
]
