"""Run lengths. They depend on the size of the data and never on the clock, so seeds reproduce."""

from typing import NamedTuple

from mixdc._numba.simd import NARROW_WIDTH
from mixdc.sampler.diagonal.initialization import compute_initial_component_count
from mixdc.sampler.diagonal.target import Target
from mixdc.sampler.options import RunOptions, validate_memory

DEFAULT_CHAINS = 2
DEFAULT_WARMUP, DEFAULT_DRAWS = 120, 200
# If a pass over the rows takes fewer operations than this, a longer run costs under a second.
CHEAP_PASS_OPERATIONS = 5e6
CHEAP_WARMUP, CHEAP_DRAWS = 240, 500
MIN_STAGE_WARMUP = 30
# Subsamples grow by this ratio, from the smallest that has the minimum number of distinct rows.
STAGE_RATIO, MIN_STAGE_ROWS = 4, 2500
# An extended run stays within both budgets, summed over its chains. The first allows for modes
# that a chain leaves only after thousands of iterations.
MAX_ITERATIONS = 100_000
MAX_OPERATIONS = 1e12  # about three CPU minutes


class SamplerConfig(NamedTuple):
    chains: int
    warmup: int  # iterations in each stage
    draws: int
    thin: int
    init_components: int
    is_extensible: bool
    subsample_fractions: tuple[float, ...]  # of the warm-up stages before the last


def build_config(target: Target, options: RunOptions) -> SamplerConfig:
    """Fill in the options that are None."""
    fractions: tuple[float, ...] = ()
    while len(target.data.counts) >= MIN_STAGE_ROWS * STAGE_RATIO ** (len(fractions) + 1):
        fractions = (STAGE_RATIO ** -(len(fractions) + 1.0), *fractions)
    count_prior = target.prior.component_count
    default_m = compute_initial_component_count(target.data.counts)
    m = 1 if count_prior.is_fixed else options.init_components or default_m
    default_warmup = max(DEFAULT_WARMUP // (1 + len(fractions)), MIN_STAGE_WARMUP)
    default_draws = DEFAULT_DRAWS
    if estimate_pass_operations(target, default_m) < CHEAP_PASS_OPERATIONS:
        default_warmup, default_draws = CHEAP_WARMUP, CHEAP_DRAWS
    config = SamplerConfig(
        chains=options.chains or DEFAULT_CHAINS,
        warmup=default_warmup if options.warmup is None else options.warmup,
        draws=options.draws or default_draws,
        thin=options.thin or 1,
        init_components=max(m, count_prior.min_components),
        is_extensible=options.draws is None and options.thin is None,
        subsample_fractions=fractions,
    )
    _check_memory(
        target, config, max(config.init_components, 1 if count_prior.is_fixed else default_m)
    )
    return config


def estimate_pass_operations(target: Target, m: float) -> float:
    """Return the approximate cost of one evaluation of the likelihood and its gradient."""
    data = target.data
    # The weights are the relative costs of a lookup, a point, an exponential and an interval.
    row_operations = data.codes.size + 2 * len(data.point_column) + 5 * len(data.counts)
    table_operations = 25 * len(data.interval_column) + 100 * target.layout.size
    # Padding and reductions cost about as much as one more vector of components.
    return (m + NARROW_WIDTH) * (row_operations + table_operations)


def _check_memory(target: Target, config: SamplerConfig, m: int) -> None:
    # Four tables by code, with room for m to triple; draws are held as float64, and copied once.
    workspace_bytes = 4 * target.data.offsets.point * 3 * m * target.data.point_value.itemsize
    draw_bytes = 2 * 8 * config.draws * m * target.layout.size
    validate_memory(config.chains * (workspace_bytes + draw_bytes))
