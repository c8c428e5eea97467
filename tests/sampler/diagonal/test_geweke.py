"""Every move preserves the joint distribution of state and data, and injected faults do not."""

import types
from dataclasses import replace

import numpy as np
import pytest
from numba import njit

from mixdc.prior import Prior
from mixdc.sampler.diagonal.chain import Adaptation, Chain
from mixdc.sampler.diagonal.simulation import MOVES, SimulationDesign, build_test_sweep
from mixdc.sampler.diagonal.split_merge import split_or_merge
from mixdc.sampler.diagonal.telescoping import MAX_CATEGORICAL_DRAWS
from mixdc.sampler.geweke import compute_z_scores, simulate_chains

pytestmark = pytest.mark.statistical

# A correct sampler stays below this in all 500 or so statistics with probability 0.999.
MAX_Z_SCORE = 5.0
CHAIN_COUNT = 500

DESIGNS = {model: SimulationDesign(Prior.of(model)) for model in ("paper", "journal")}
# Few distinct rows with large counts, under a prior with many empty components.
DESIGNS["repeated rows"] = SimulationDesign(
    Prior.of("journal", Prior(a=2, a10=0.2, tau1=1, min_components=2)),
    row_count=400,
    edges=((-0.6, 0.1, 0.7),),
    continuous_count=0,
    level_counts=(2,),
)
# No constant equals 1 or another constant, the precisions are clipped, and m spans SIMD vectors.
DESIGNS["overrides"] = SimulationDesign(
    Prior.of(
        "journal", Prior(mu_precision=3, nu_shape=1.5, nu_rate=4, min_scale=0.7, min_components=15)
    )
)
DESIGNS["shared overrides"] = SimulationDesign(
    Prior.of("paper", Prior(mu_precision=3, min_scale=0.7))
)


def find_largest_drift(design, moves, chain_count):
    traces = simulate_chains(np.random.default_rng(1), design, moves, chain_count, cycle_count=2)
    return max((abs(z_score), name) for name, z_score in compute_z_scores(traces).items())


@pytest.mark.parametrize(
    ("design", "move"),
    [("journal", move) for move in MOVES]
    + [("paper", move) for move in MOVES if move != "sigma"]  # which skips shared scales
    + [("repeated rows", "telescoping"), ("repeated rows", "hamiltonian")],
)
def test_move_preserves_joint_distribution(design, move, effort):
    z_score, name = find_largest_drift(
        DESIGNS[design], build_test_sweep(move), CHAIN_COUNT * effort
    )
    assert z_score < MAX_Z_SCORE, name


@pytest.mark.parametrize(
    ("design", "dtype"), [("journal", "f8"), ("overrides", "f4"), ("shared overrides", "f4")]
)
def test_chain_iterate_preserves_joint_distribution(design, dtype, effort):
    def iterate(rng, target, state):
        chain = Chain(rng, target, state, Adaptation(split_merge_rate=1), np.zeros(1, bool))
        chain.iterate()
        return chain.state

    design = replace(DESIGNS[design], dtype=dtype)
    z_score, name = find_largest_drift(design, [iterate], CHAIN_COUNT * effort)
    assert z_score < MAX_Z_SCORE, name


@pytest.mark.parametrize(
    ("move", "names"),
    [
        ("telescoping", ["m", "squared weights"]),
        ("split_merge", ["m"]),
        ("hamiltonian", ["squared weights", "log nu", "location"]),
        ("sigma", ["log sigma"]),
        ("rescaling", ["log sigma"]),
    ],
)
def test_move_changes_state(move, names):
    rng, design, changes = np.random.default_rng(1), DESIGNS["journal"], []
    for _ in range(60):
        state = design.sample_state(rng)
        target = design.sample_data(rng, state)
        before = design.compute_statistics(target, state)
        after = design.compute_statistics(target, MOVES[move](rng, target, state))
        changes.append([np.mean(abs(after[name] - before[name]) > 1e-6) for name in names])
    assert np.mean(changes, axis=0).min() > 0.3


def test_simulation_design_covers_every_kind_of_observation():
    rng, design = np.random.default_rng(1), DESIGNS["journal"]
    samples = [design.sample_observations(rng, design.sample_state(rng)) for _ in range(20)]
    lower, upper, levels = map(np.concatenate, zip(*samples, strict=True))
    open_end_counts = np.isinf(lower).astype(int) + np.isinf(upper)
    assert np.any(lower == upper) and set(open_end_counts[lower < upper]) == {0, 1, 2}
    assert set(levels.flat) == {-1, 0, 1, 2}

    design = DESIGNS["repeated rows"]
    targets = [design.sample_data(rng, design.sample_state(rng)) for _ in range(20)]
    counts = np.concatenate([target.data.counts for target in targets])
    assert 0.3 < counts[counts > MAX_CATEGORICAL_DRAWS].sum() / counts.sum() < 0.9


# Omitting the Jacobian of log σ, a factor of 1/σ, is equivalent to lowering sigma_shape by 1.
NO_SIGMA_JACOBIAN = {"sigma_shape": DESIGNS["paper"].prior.sigma_shape - 1}
NO_COUNT_PRIOR = {"a10": 0.001}


@pytest.mark.parametrize(
    ("design", "move", "fault"),
    [
        ("journal", "telescoping", NO_COUNT_PRIOR),
        ("paper", "split_merge", NO_COUNT_PRIOR),
        ("paper", "hamiltonian", NO_SIGMA_JACOBIAN),
        ("journal", "sigma", NO_SIGMA_JACOBIAN),
        ("journal", "rescaling", NO_SIGMA_JACOBIAN),
    ],
)
def test_move_with_wrong_prior_term_is_detected(design, move, fault):
    moves = build_test_sweep(move, replace(DESIGNS[design].prior, **fault))
    assert find_largest_drift(DESIGNS[design], moves, CHAIN_COUNT)[0] > MAX_Z_SCORE


def test_split_or_merge_without_jacobian_is_detected():
    source = split_or_merge.py_func
    assert "_compute_log_jacobian" in source.__code__.co_names
    namespace = source.__globals__ | {"_compute_log_jacobian": njit(lambda *arguments: 0.0)}
    faulty_move = njit(error_model="numpy")(types.FunctionType(source.__code__, namespace))

    def apply_move(rng, target, state):
        return faulty_move(rng, target, state, None, 60)[0]

    moves = [*build_test_sweep("split_merge")[:-1], apply_move]
    assert find_largest_drift(DESIGNS["journal"], moves, CHAIN_COUNT)[0] > MAX_Z_SCORE
