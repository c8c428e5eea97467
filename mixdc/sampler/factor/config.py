"""The number and the length of the chains, chosen from the table and never from the clock."""

import math
from typing import NamedTuple

from mixdc.prior import ResolvedPrior
from mixdc.sampler.options import RunOptions, validate_memory

# Chains settle in different modes, and pooling them gains more than lengthening them does.
# The more rows there are, the less the modes differ in what they predict.
SMALL_TABLE_CHAIN_COUNT, LARGE_TABLE_CHAIN_COUNT = 12, 8
MAX_SMALL_TABLE_ROW_COUNT = 2000
WARMUP_SWEEP_COUNT = 80
# A table with fewer cells than this warms up for longer, at the same cost. Its posterior is
# diffuse, so surplus components are slow to empty.
MIN_WARMUP_CELL_COUNT, MAX_WARMUP_FACTOR = 4000, 6
DRAW_COUNT = 16
SAMPLING_SWEEP_COUNT = 80
# A chain starts with this many components for each square root of the rows, or for each level of
# the largest nominal column, since such a column often determines others.
COMPONENTS_PER_ROOT_ROW, COMPONENTS_PER_LEVEL = 0.7, 1.2
# In a wide table, components cost more and surplus ones do not empty.
MAX_INITIAL_COMPONENT_COUNT, MAX_COMPONENTS_TIMES_COLUMNS = 64, 1500
# Warm-up starts on a subsample of at least this many rows, which grows by this factor.
MIN_STAGE_ROW_COUNT = 3000
STAGE_GROWTH = 3
MIN_STAGE_SWEEP_COUNT = 6
TYPICAL_FACTOR_COUNT = 12


class TableShape(NamedTuple):
    row_count: int  # after repeating rows by their frequencies
    column_count: int
    latent_count: int
    level_count: int  # observed in the largest nominal column


class SamplerConfig(NamedTuple):
    chains: int
    stages: tuple[tuple[int, int], ...]  # the rows and the sweeps of each stage of warm-up
    draws: int
    thin: int
    init_components: int
    may_add_chains: bool
    may_lengthen: bool

    def lengthen(self) -> SamplerConfig:
        """Count the present draws as warm-up, and sample for twice as long."""
        size, sweep_count = self.stages[-1]
        stages = (*self.stages[:-1], (size, sweep_count + self.draws * self.thin))
        return self._replace(stages=stages, thin=2 * self.thin)


def build_config(prior: ResolvedPrior, shape: TableShape, options: RunOptions) -> SamplerConfig:
    row_count = shape.row_count
    sizes = [row_count]
    while sizes[0] >= STAGE_GROWTH * MIN_STAGE_ROW_COUNT:
        sizes.insert(0, sizes[0] // STAGE_GROWTH)
    # A later stage starts nearer to its equilibrium, and its draws differ less.
    fractions = [0.5**stage for stage in range(len(sizes))]
    lengthening = min(
        MIN_WARMUP_CELL_COUNT / max(row_count * shape.latent_count, 1), MAX_WARMUP_FACTOR
    )
    warmup = WARMUP_SWEEP_COUNT * max(lengthening, 1)
    sweep_counts = [max(round(fraction * warmup), MIN_STAGE_SWEEP_COUNT) for fraction in fractions]
    if options.warmup is not None:
        sweep_counts = [options.warmup] * len(sizes)
    m = max(
        COMPONENTS_PER_ROOT_ROW * math.sqrt(row_count), COMPONENTS_PER_LEVEL * shape.level_count
    )
    m = math.ceil(
        min(m, MAX_INITIAL_COMPONENT_COUNT, MAX_COMPONENTS_TIMES_COLUMNS / shape.column_count)
    )
    default_thin = max(
        round(fractions[-1] * SAMPLING_SWEEP_COUNT / (options.draws or DRAW_COUNT)), 1
    )
    is_small = row_count <= MAX_SMALL_TABLE_ROW_COUNT
    return SamplerConfig(
        chains=options.chains or (SMALL_TABLE_CHAIN_COUNT if is_small else LARGE_TABLE_CHAIN_COUNT),
        stages=tuple(zip(sizes, sweep_counts, strict=True)),
        draws=options.draws or DRAW_COUNT,
        thin=options.thin or default_thin,
        init_components=prior.fixed_components
        or max(options.init_components or m, prior.min_components),
        may_add_chains=options.chains is None,
        may_lengthen=options.draws is None and options.thin is None,
    )


def check_memory(config: SamplerConfig, latent_count: int, factor_count: int | None) -> None:
    """Raise InputError unless the rows of two running chains and all draws fit in memory."""
    row_count = config.stages[-1][0]
    q = min(TYPICAL_FACTOR_COUNT if factor_count is None else factor_count, latent_count)
    # Per cell: its index, and four arrays of `RowBlocks` in each running chain.
    row_bytes = row_count * (4 * latent_count * (1 + 2 * 4) + config.chains * (8 + 4 * q))
    # Draws are held twice while they are joined.
    draw_bytes = 2 * 8 * config.init_components * latent_count * (q + 2)
    validate_memory(row_bytes + config.chains * config.draws * draw_bytes)
