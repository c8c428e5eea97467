"""The layout of the component matrix, which has one row for each of the m components:

    log weight | log precision of each ordered column | mean of each | logit of each nominal level

The weights γ are unnormalized, with independent Gamma(a/m, 1) priors, so γ/Σγ is Dirichlet(a/m).
With the likelihood Π_i Σ_k γ_k f_k(y_i), the normalized weights have the correct posterior, and
γ_k is approximately the number of rows in component k.
"""

from typing import NamedTuple

LOG_WEIGHT = 0


class Layout(NamedTuple):
    """The first index of each parameter group. Column j's mean is at `layout.mean + j`."""

    d: int  # the number of ordered columns
    log_precision: int
    mean: int
    logit: int
    size: int

    @classmethod
    def from_counts(cls, d: int, level_count: int) -> Layout:
        logit = 1 + 2 * d
        return cls(d=d, log_precision=1, mean=1 + d, logit=logit, size=logit + level_count)

    @property
    def log_precisions(self) -> slice:
        return slice(self.log_precision, self.mean)

    @property
    def means(self) -> slice:
        return slice(self.mean, self.logit)

    @property
    def logits(self) -> slice:
        return slice(self.logit, self.size)
