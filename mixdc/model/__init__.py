"""What is estimated: the draws, their parameters and the density that they give to rows."""

from mixdc.model.diagonal_draws import convert_diagonal_draws
from mixdc.model.draws import Draws, Mixture
from mixdc.model.encoding import IntervalObservations
from mixdc.model.filter_plan import Query

__all__ = ["Draws", "IntervalObservations", "Mixture", "Query", "convert_diagonal_draws"]
