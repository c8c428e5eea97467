# %% [markdown]
# # Does the posterior contract at the promised rate?
#
# One prior meets truths of different smoothness on growing grids, and we measure the posterior's
# distance from each against the minimax rate.
#
# This notebook tests section 4.3 of [Norets and Pelenis (2018)](#References) by simulation. Nothing
# tells the model which columns to smooth, or by how much. If it adapts, its error divided by the
# minimax rate $\Gamma_n$ stays roughly level as the number of rows $n$ grows, on every truth. The
# frequency estimator and a cross-validated kernel estimator run on the same samples.

# %% tags=["parameters"]
seed = 1
# Names from mixdc.theory.truths.REGIMES.
regimes = ["both fine", "coarse by very smooth"]
# The smoothness of the two coordinates, except in "coarse by very smooth".
smoothness = [0.5, 1.5]
# Your own regime: [factor, power] for each discrete column, as in [[2, 0.25], [1, 0.5]].
own_grids = []
sizes = [125, 250, 500]
# The number of samples at each size. The last entry also serves any further sizes.
replications = [2]
# The table with no smoothness.
rough_sizes = [300]
rough_replications = 2
# The comparison with model="auto" reuses the first few samples at these sizes.
auto_sizes = [125]
auto_replications = 1
n_jobs = 1
scheduler = ""
out_dir = ""

# %% tags=["hide-input"]
import warnings
from dataclasses import replace
from fractions import Fraction
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from matplotlib.ticker import LogLocator
from scipy import stats
from support.baselines import estimate_frequencies, fit_product_kernel

import mixdc
from mixdc.reporting.grid import run_grid
from mixdc.reporting.notebooks import page as nb
from mixdc.theory.truths import (
    BIN_COUNT,
    REGIMES,
    CosineDensity,
    GridGrowth,
    Regime,
    draw_dirichlet_truth,
)

page = nb.Page("06_contraction_experiments", out_dir)
BLACK, BLUE, PINK = nb.COLORS["truth"], nb.COLORS["mixdc"], nb.COLORS["other"]
assert set(regimes) <= set(REGIMES), f"regimes must be among {list(REGIMES)}; got {regimes}."
sizes = sorted(set(sizes))
assert len(sizes) > 1, f"sizes must hold at least two values; got {sizes}."
assert min(replications) > 1, f"replications must be at least 2; got {replications}."
sample_counts = {n: replications[min(i, len(replications) - 1)] for i, n in enumerate(sizes)}
auto_sizes = [n for n in sizes if n in auto_sizes] or sizes[:1]

# %% [markdown]
# ## The truths
#
# Each truth has two coordinates, built from the cosine densities $f_\beta$ of
# [notebook 01](01_setting.ipynb). A **regime** says how each grid's number of levels $N_j$ grows
# with $n$. As [notebook 02](02_lower_bounds.ipynb) showed, that determines the set $J_*$ of
# coordinates that are best left unsmoothed, and the rate
#
# $$\Gamma_n = \left(\frac{N_{J_*}}{n}\right)^{1/(2+b_{J_*})}. \qquad (3.2)$$
#
# Here $N_J$ is the number of cells of the coordinates in $J$, and $b_J$ sums $1/\beta_j$ over the
# others, where $\beta_j$ is the smoothness along coordinate $j$.
#
# Outside $J_*$ we taper each density to zero at the edges, since a jump there would make it rough
# whatever $\beta$ is. The truths are products of two densities, with one exception. In *one rough,
# one fine* the probabilities also alternate from level to level of the first coordinate, by the
# largest amount that its smoothness allows, so an estimator that smooths that coordinate is biased.

# %% tags=["hide-input"]
ALTERNATING, VERY_SMOOTH, BOTH_FINE = "one rough, one fine", "coarse by very smooth", "both fine"
cases = {
    name: replace(REGIMES[name], smoothness=tuple(smoothness))
    if name != VERY_SMOOTH
    else REGIMES[name]
    for name in regimes
}
if own_grids:
    cases["your own"] = Regime(tuple(GridGrowth(*grid) for grid in own_grids), tuple(smoothness))
rates = pd.Series({(name, n): cases[name].minimax(n).rate for name in cases for n in sizes})
rates = rates.rename_axis(["truth", "n"]).sort_index()


def format_growth(grid):
    power = f"n^({Fraction(grid.power).limit_denominator(20)})"
    return " ".join([f"{grid.factor:g}"] * (grid.factor != 1) + [power] * (grid.power != 0))


def describe_regime(regime):
    unsmoothed_sets = dict.fromkeys(regime.minimax(n).unsmoothed for n in sizes)
    grids = [*map(format_growth, regime.grids), "cont."]
    return dict(zip(["N₁", "N₂"], grids, strict=False)) | {
        "β": ", ".join(map(str, regime.smoothness)),
        "J*": ", then ".join(str({j + 1 for j in J} or "∅") for J in unsmoothed_sets),
        "Γₙ": " to ".join(f"{regime.minimax(n).rate:.3f}" for n in (sizes[0], sizes[-1])),
    }


page.display_markdown(
    f"Here are the regimes, as $n$ goes from {sizes[0]:,} to {sizes[-1]:,}. Numbers of levels are "
    f"rounded up. A continuous column, marked *cont.*, is recorded to 1/{BIN_COUNT} of its range."
)
page.display_table(
    pd.DataFrame({name: describe_regime(cases[name]) for name in cases}).T, "regimes"
)

# %% [markdown]
# ## One fit
#
# Every fit is `mixdc.fit(..., model="paper")` with its default settings, so it has the prior of
# [notebook 03](03_prior.ipynb) and runs until its chains agree. The truth's cell probabilities are
# known exactly, so we can compute each posterior draw's distance $d_{TV}$ from them: the sum of the
# absolute errors.

# %%
DRAW_COUNT = 200  # evaluated in each fit, evenly spaced through all chains


def simulate(regime, is_alternating, n, sample):
    """Return a truth and n rows from it. With no regime, the truth has no smoothness."""
    truth = regime.truth(n, is_alternating) if regime else draw_dirichlet_truth((8, 8), sample)
    rows = truth.sample(n, np.random.default_rng([sample, n]))
    if truth.density:
        rows["x"] = (np.floor(rows.x * BIN_COUNT) + 0.5) / BIN_COUNT
    return truth, rows


def fit_tables(truth, rows, model, sample):
    """Return a fit, the indices of DRAW_COUNT of its draws, and those draws as tables."""
    columns = {name: mixdc.Ordinal(range(size)) for name, size in truth.levels.items()}
    columns |= {"x": mixdc.Continuous()} if truth.density else {}
    with warnings.catch_warnings(action="ignore"):  # we tabulate `converged` below
        fit = mixdc.fit(rows, columns, model, seed=sample, progress=False)
        indices = np.arange(DRAW_COUNT) * len(fit.posterior) // DRAW_COUNT
        thinned = replace(fit, posterior=fit.posterior.take(indices))
        log_density = thinned.logpdf(truth.build_grid(), per_draw=True)[0]
    return fit, indices, truth.integrate_pdf(np.exp(log_density))


# %% tags=["hide-input"]
focus = ALTERNATING if ALTERNATING in cases else next(iter(cases))
shown_size = sizes[(len(sizes) - 1) // 2]
truth, rows = simulate(cases[focus], focus == ALTERNATING, shown_size, seed)
counts = truth.count_rows(rows)
estimates = {
    "frequency estimator": estimate_frequencies(counts),
    "kernel estimator": fit_product_kernel(counts, [1] if truth.density else []).table,
    "posterior mean": fit_tables(truth, rows, "paper", seed)[2].mean(axis=0),
}
distances = {name: float(truth.compute_distance(table)) for name, table in estimates.items()}
style = {"cmap": "Blues", "vmin": 0, "vmax": 1.2 * truth.table.max(), "interpolation": "nearest"}
style["extent"] = [end for size in counts.shape for end in (0.5, size + 0.5)]
figures = []
for name, table in ({"truth": truth.table} | estimates).items():
    figure, ax = plt.subplots(figsize=(4, 2.5))
    ax.imshow(table.T, origin="lower", aspect="auto", **style)
    title = f"{name}: $d_{{TV}}$ = {distances[name]:.3f}" if name in distances else name
    ax.set(title=title, xlabel="level of column 1", ylabel="level of column 2")
    ax.locator_params(integer=True, nbins=5)
    figures.append(figure)
page.display_figure(
    figures,
    "one_fit",
    caption=f"The truth *{focus}* and three estimates from {shown_size:,} rows, which leave "
    f"{np.mean(counts == 0):.0%} of the {counts.size:,} cells empty. Darker cells are more "
    "probable, on one scale. The frequency estimator keeps all the sampling noise. The other two "
    "must learn from the rows how much to smooth in each direction.",
    alt_text=["A heat map of the true cell probabilities."]
    + [
        f"A heat map of the {name}, at distance {d:.3f} from the truth."
        for name, d in distances.items()
    ],
    is_cover=True,
)


# %% tags=["hide-input"]
def summarize_fit(regime, is_alternating, n, sample, model):
    truth, rows = simulate(regime, is_alternating, n, sample)
    fit, indices, tables = fit_tables(truth, rows, model, sample)
    # The model's scales are in standard deviations of each column.
    scales = np.median(fit.posterior.sigma, axis=(0, 1)) * rows.std()
    return {
        "distances": truth.compute_distance(tables).reshape(2, -1),  # `paper` runs two chains
        "occupied": fit.traces["occupied"].ravel()[indices].reshape(2, -1),
        "table": tables.mean(axis=0),
        "posterior mean": float(truth.compute_distance(tables.mean(axis=0))),
        "converged": fit.converged,
    } | {f"sigma {name}": scales[name] for name in truth.levels}


def summarize_baselines(regime, is_alternating, n, sample):
    truth, rows = simulate(regime, is_alternating, n, sample)
    counts = truth.count_rows(rows)
    kernel = fit_product_kernel(counts, [1] if truth.density else [])
    frequency_error = float(truth.compute_distance(estimate_frequencies(counts)))
    return {
        "frequencies": np.nan if truth.density else frequency_error,
        "kernel": float(truth.compute_distance(kernel.table)),
    }


def run_experiment(function, keys, **settings):
    """Return one row for each (truth, n, replication) in `keys`."""
    arguments = [
        {
            "regime": cases.get(name),
            "is_alternating": name == ALTERNATING,
            "n": n,
            "sample": 1000 * seed + r,
        }
        | settings
        for name, n, r in keys
    ]
    index = pd.MultiIndex.from_tuples(keys, names=["truth", "n", "replication"])
    return pd.DataFrame(run_grid(function, arguments, n_jobs, scheduler), index).sort_index()


def display_by_truth(frame, name):
    page.display_table(frame.loc[list(cases)].rename_axis(index=None, columns=None), name)


def format_cells(frame):
    return frame.map("{:.2f}".format, na_action="ignore")


def label_sizes(frame):
    return frame.rename(columns="n = {:,}".format).rename_axis(columns=None)


keys = [(name, n, r) for name in cases for n in sizes for r in range(sample_counts[n])]
results = run_experiment(summarize_fit, keys, model="paper")
results = results.join(run_experiment(summarize_baselines, keys))
results["posterior"] = results.distances.map(np.mean)
page.display_markdown(
    f"We repeat that on {len(cases)} truths at {len(sizes)} sizes, with "
    + nb.format_list(f"{count} samples of {n:,} rows" for n, count in sample_counts.items())
    + f". That makes {len(results):,} fits."
)

# %% [markdown]
# ## Have the chains converged?
#
# A chain that has not converged looks just like a slow rate. Warm-up starts from about $\sqrt n$
# narrow components, and until the surplus has merged away the draws are too rough and too far from
# the truth. So every fit must pass two checks. One is the stopping rule of
# [notebook 04](04_mcmc.ipynb). The other is $\hat R$ of the distance $d_{TV}$ itself, which that
# rule never sees. $\hat R$ compares the two independent chains, and is near 1 when they agree.

# %% tags=["hide-input"]
MAX_R_HAT = 1.1
results["r_hat"] = results.distances.map(lambda trace: float(array_stats.rhat(trace)))
by_setting = results.groupby(["truth", "n"])
page.display_markdown(
    f"Of the {len(results)} fits, {results.converged.sum()} pass the stopping rule. The table "
    f"gives the largest $\\hat R$ of $d_{{TV}}$ among each setting's samples, and we require "
    f"{MAX_R_HAT} or less."
)
display_by_truth(label_sizes(format_cells(by_setting.r_hat.max().unstack())), "r_hat")
assert results.converged.all() and results.r_hat.max() <= MAX_R_HAT

traced = "coarse by continuous" if "coarse by continuous" in cases else focus
traced_fit = results.loc[traced, sizes[-1], 0]
figures = []
for name, label in {"occupied": "occupied components", "distances": "$d_{TV}$"}.items():
    figure, ax = plt.subplots(figsize=(4, 2.5))
    for trace, color in zip(traced_fit[name], (BLUE, PINK), strict=True):
        ax.plot(trace, color=color, linewidth=0.9)
    ax.set(xlabel="evaluated draw", ylabel=label, ylim=(0, None))
    figures.append(figure)
page.display_figure(
    figures,
    "traces",
    caption=f"The two chains of the first fit to *{traced}* at $n$ = {sizes[-1]:,}. Neither "
    f"drifts, and they cover the same range, with {traced_fit.occupied.mean():.0f} occupied "
    "components on average.",
    alt_text=[
        "Two overlapping traces of the number of occupied components, with no trend.",
        "Two overlapping traces of the distance from the truth, with no trend.",
    ],
)

# %% [markdown]
# ## The error against the rate
#
# The [theorem](05_contraction_theory.ipynb) is about the whole posterior, and not only its mean.
# For some constants $M$ and $t$, in probability,
#
# $$\Pi\big(d_{TV}(p, p_0) > M\,\Gamma_n (\log n)^t \mid \text{data}\big) \to 0. \qquad (4.18)$$
#
# Here $\Pi$ is the posterior of the distribution $p$, and $p_0$ the truth. So we plot
# $d_{TV}(p, p_0)/\Gamma_n$. A method that attains the rate has a level curve, up to logarithms, and
# one that misses it has a rising curve.


# %% tags=["hide-input"]
def create_size_axes(title, ylabel, figsize=(4, 2.7)):
    """Return logarithmic axes over the sample sizes."""
    ax = plt.subplots(figsize=figsize)[1]
    ax.set(title=title, xscale="log", yscale="log", xlabel="rows $n$", ylabel=ylabel)
    ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
    ax.minorticks_off()
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5), numticks=12), major_formatter="{x:g}")
    return ax


METHODS = ["posterior", "posterior mean", "kernel", "frequencies"]
errors = by_setting[METHODS].mean()
ratios = errors.div(rates, axis=0)
growth = ratios.xs(sizes[-1], level="n") / ratios.xs(sizes[0], level="n")
axes = {name: create_size_axes(name, r"$d_{TV}\,/\,\Gamma_n$") for name in cases}
for name, ax in axes.items():
    pooled = [np.hstack(results.distances[name][n].tolist()) / rates[name][n] for n in sizes]
    low, high = np.transpose([np.quantile(values, [0.05, 0.95]) for values in pooled])
    ax.fill_between(sizes, low, high, color=BLUE, alpha=0.2, lw=0)
    ax.plot(ratios.posterior[name], "o-", color=BLUE, markersize=3, label="posterior draws")
    ax.plot(ratios["posterior mean"][name], "--", color=BLUE, label="posterior mean")
    for method in ("kernel", "frequencies"):
        ax.plot(ratios[method][name], color=nb.COLORS[method], label=method)
    ax.set_ylim(0.7 * ratios.min(axis=None), 1.3 * ratios.max(axis=None))
axes[next(iter(cases))].legend(ncols=2, loc="upper left", fontsize="small")
page.display_figure(
    [ax.figure for ax in axes.values()],
    "error_over_rate",
    caption="The distance from the truth divided by the minimax rate, averaged over samples. The "
    "band holds the middle 90% of posterior draws. A draw carries the posterior's spread as well "
    "as its error, so compare the other estimators with the dashed line.",
    alt_text=[
        f"For {name}, the posterior's distance over the rate goes from "
        f"{ratios.posterior[name].iloc[0]:.2f} to {ratios.posterior[name].iloc[-1]:.2f}."
        for name in cases
    ],
)
page.display_markdown(
    f"While $n$ grows {sizes[-1] / sizes[0]:g}-fold, **the posterior's distance over $\\Gamma_n$ "
    f"stays between {ratios.posterior.min():.2f} and {ratios.posterior.max():.2f}.** From the "
    f"first size to the last it is multiplied by {growth.posterior.min():.2f} to "
    f"{growth.posterior.max():.2f}, depending on the truth, while $\\log n$ is multiplied by "
    f"{np.log(sizes[-1]) / np.log(sizes[0]):.2f}."
)

# %% [markdown]
# ## A check that a wrong estimator fails
#
# If an error falls like $n^{-r}$, then $r$ is minus the slope of its logarithm on $\log n$. A fixed
# tolerance on $r$ would prove little: logarithmic factors move it by about 0.1 at these sizes, and
# a tolerance that wide also admits estimators with the wrong rate.
#
# So we test one rate against another. An estimator that never smooths has an error of order
# $\sqrt{N_1 N_2/n}$. Where that rate is slower than $\Gamma_n$, an estimator **passes** if its
# exponent lies on $\Gamma_n$'s side of the midpoint between the two. The posterior should pass,
# and the frequency estimator must fail.


# %%
def fit_exponent(errors):
    """Return r, and its standard error from the spread between samples."""
    by_size = np.log(errors).groupby("n").agg(["mean", "sem"])
    log_n = np.log(by_size.index.to_numpy())
    weights = (log_n - log_n.mean()) / np.sum((log_n - log_n.mean()) ** 2)
    return -weights @ by_size["mean"], np.sqrt(weights**2 @ by_size["sem"] ** 2)


exponents, standard_errors = pd.DataFrame(), pd.DataFrame()
for name, regime in cases.items():
    for method in METHODS:
        estimate = fit_exponent(results[method][name])
        exponents.loc[name, method], standard_errors.loc[name, method] = estimate
    exponents.loc[name, "minimax"] = fit_exponent(rates[name])[0]
    if len(regime.grids) == len(regime.smoothness):  # no column is continuous
        unsmoothed_rates = pd.Series({n: np.sqrt(np.prod(regime.levels(n)) / n) for n in sizes})
        exponents.loc[name, "unsmoothed"] = fit_exponent(unsmoothed_rates.rename_axis("n"))[0]

exponents = exponents.reindex(columns=["minimax", "unsmoothed", *METHODS])
sparse = exponents[exponents.minimax - exponents.unsmoothed > 0.05]
midpoints = (sparse.minimax + sparse.unsmoothed) / 2
passes = sparse[METHODS].gt(midpoints, axis=0)
# A run with few samples or a short range of sizes may be too noisy to tell the two rates apart.
quantile = stats.t.ppf(0.975, sum(sample_counts.values()) - len(sizes))
is_decisive = (quantile * standard_errors.loc[sparse.index]).lt(sparse.minimax - midpoints, axis=0)
assert passes.posterior[is_decisive.posterior].all()
assert not passes.frequencies[is_decisive.frequencies].any()

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(5.5, 1.5 + 0.5 * len(cases)))
y = np.arange(len(cases))
for row in y[::2]:
    ax.axhspan(row - 0.5, row + 0.5, color="0.95", lw=0, zorder=0)
ax.vlines(exponents.minimax, y - 0.45, y + 0.45, color=BLACK, label=r"$\Gamma_n$")
ax.vlines(
    midpoints.reindex(exponents.index),
    y - 0.45,
    y + 0.45,
    color=BLACK,
    linestyles=":",
    label="midpoint",
)
for method, shift in zip(METHODS, [-0.3, -0.1, 0.1, 0.3], strict=True):
    style = {"color": nb.COLORS.get(method, BLUE), "fmt": "o", "markersize": 4, "label": method}
    style["markerfacecolor"] = "white" if method == "posterior mean" else style["color"]
    ax.errorbar(exponents[method], y + shift, xerr=2 * standard_errors[method], **style)
ax.set(yticks=y, ylim=(len(y) - 0.5, -0.5), xlabel="exponent $r$ (larger is faster)")
ax.set_yticklabels([name.replace(", ", ",\n").replace(" by ", " by\n") for name in cases])
figure.legend(loc="outside upper center", ncols=3)
verdict = (
    f"Of the {len(sparse)} regimes in which the two rates differ, the posterior passes in "
    f"{passes.posterior.sum()}, the kernel estimator in {passes.kernel.sum()}, and the frequency "
    f"estimator in {passes.frequencies.sum()}."
)
page.display_figure(
    figure,
    "exponents",
    caption="Fitted exponents, with two standard errors. An estimator passes if it lies to the "
    "right of the dotted line.",
    alt_text=f"The exponent of each estimator on each truth, beside the minimax one. {verdict}",
)
display_by_truth(format_cells(exponents), "exponents")
gap = exponents.posterior - exponents.minimax
log_factor_exponent = np.polyfit(np.log(sizes), np.log(np.log(sizes)), 1)[0]
page.display_markdown(
    f"{verdict} In {is_decisive.posterior.sum()} of them, the posterior's 95% margin of error is "
    "smaller than the distance from the midpoint to either rate.\n\n"
    f"The posterior's exponent minus the minimax one runs from {gap.min():+.2f}, on "
    f"*{gap.idxmin()}*, to {gap.max():+.2f}, on *{gap.idxmax()}*. One factor of $\\log n$ would "
    f"lower it by {log_factor_exponent:.2f}."
)

# %% [markdown]
# ## Why the curve rises when both grids are fine
#
# The density $f_\beta$ is a sum of *octaves* $2^{-l\beta} \cos(2^l \pi z)$. An estimate that
# contains the octaves up to $L$, and no others, has a bias that does not fall with $n$. A mixture
# needs narrower components, and so more of them, to express one more octave, and the posterior
# pays for them only when the gain in likelihood is larger. Until then its error stays near that
# bias while $\Gamma_n$ keeps falling, so the ratio rises.
#
# We can check this account. We regress the posterior mean on the first coordinate's octaves: a
# coefficient of 1 means that an octave is recovered in full, and 0 that it is smoothed away.

# %% tags=["hide-input"]
OCTAVES = range(2, 6)


def truncate_truth(regime, n, last_octave):
    """Return the product truth of `regime` without the first coordinate's higher octaves."""
    density = CosineDensity(regime.smoothness[0], tapered=True, octaves=last_octave)
    return np.outer(density.cell_masses(regime.levels(n)[0]), regime.truth(n).table.sum(axis=0))


if BOTH_FINE in cases:
    regime, recovered, biases = cases[BOTH_FINE], {}, {}
    for n in sizes:
        partial_sums = [
            truncate_truth(regime, n, L) for L in range(OCTAVES[0] - 1, OCTAVES[-1] + 1)
        ]
        octaves = np.diff(partial_sums, axis=0).reshape(len(OCTAVES), -1).T
        residual = np.mean(results.table[BOTH_FINE][n].tolist(), axis=0) - partial_sums[0]
        recovered[n] = np.linalg.lstsq(octaves, residual.ravel())[0]
        biases[n] = regime.truth(n).compute_distance(np.array(partial_sums[1:]))
    recovered, biases = pd.DataFrame(recovered, OCTAVES), pd.DataFrame(biases, OCTAVES)
    last_octave = max(recovered.index[recovered[sizes[-1]] > 0.5], default=OCTAVES[0])

    recovery_axes = create_size_axes("octaves in the posterior mean", "coefficient")
    recovery_axes.set(yscale="linear", ylim=(-0.15, 1.7), yticks=[0, 0.5, 1])
    error_axes = create_size_axes("error and truncation bias", "$d_{TV}$")
    for octave, color in zip(OCTAVES, plt.cm.viridis([0, 0.3, 0.6, 0.85]), strict=True):
        recovery_axes.plot(recovered.loc[octave], "o-", color=color, ms=3, label=f"$l$ = {octave}")
        error_axes.plot(biases.loc[octave], ":", color=color)
    error_axes.plot(
        errors["posterior mean"][BOTH_FINE], "o--", color=BLUE, ms=3, label="posterior mean"
    )
    error_axes.plot(errors.kernel[BOTH_FINE], color=nb.COLORS["kernel"], label="kernel")
    recovery_axes.legend(ncols=4, loc="upper center", columnspacing=0.8, handlelength=1.2)
    error_axes.legend()
    page.display_figure(
        [recovery_axes.figure, error_axes.figure],
        "octaves",
        caption="The regime *both fine*. First panel: how much of each octave the posterior mean "
        "recovers. Second panel: errors, with the bias of stopping at each octave dotted in that "
        "octave's colour.",
        alt_text=[
            f"At the largest size, the posterior mean recovers octaves up to {last_octave}.",
            f"The error approaches the bias of a series that stops at octave {last_octave}.",
        ],
    )
    final_error = errors["posterior mean"][BOTH_FINE][sizes[-1]]
    page.display_markdown(
        f"At $n$ = {sizes[-1]:,} the coefficients of octaves {OCTAVES[0]} to {OCTAVES[-1]} are "
        f"{nb.format_list(map('{:z.2f}'.format, recovered[sizes[-1]]))}. Stopping at octave "
        f"{last_octave} has a bias of {biases[sizes[-1]][last_octave]:.3f}, and the posterior "
        f"mean's error is {final_error:.3f}. The theorem allows such plateaus, since it bounds "
        "the error only up to a constant and a logarithmic factor. A kernel estimator shrinks "
        "each octave gradually instead, so it can be ahead on a plateau."
    )
else:
    page.display_markdown(f"This run omits *{BOTH_FINE}*. Add it to `regimes` to see the check.")

# %% [markdown]
# ## When the truth is very smooth
#
# A non-negative kernel has a bias of order $h^2$ at bandwidth $h$, however smooth the density is.
# So along a continuous column its error cannot fall faster than $n^{-2/5}$. A mixture has no such
# limit, because its weights can undo the blur of its own components
# ([notebook 05](05_contraction_theory.ipynb)). With $\beta = 3.5$ the minimax rate is $n^{-7/16}$.
# This is what adapting to smoothness means. Asymptotically, it gives a growing lead over the
# kernel estimator.

# %% tags=["hide-input"]
log_ratios = np.log(results["posterior mean"] / results.kernel).groupby(["truth", "n"])
over_kernel = np.exp(log_ratios.mean())
page.display_markdown(
    "The table divides the posterior mean's error by the kernel estimator's, on the same samples. "
    "Entries are geometric means, and below 1 favours the posterior."
)
display_by_truth(label_sizes(format_cells(over_kernel.unstack())), "against_kernel")
if VERY_SMOOTH in cases:
    lead, lead_error = fit_exponent((results["posterior mean"] / results.kernel)[VERY_SMOOTH])
    wins = results["posterior mean"][VERY_SMOOTH] < results.kernel[VERY_SMOOTH]
    if lead > 2 * lead_error:
        conclusion = "So the lead grows with $n$, as the theory predicts."
    elif lead < -2 * lead_error:
        conclusion = (
            "**So the lead shrinks over these sizes, and the faster rate does not show.** That "
            "does not contradict the theorem, which allows logarithmic factors: a single one costs "
            f"{log_factor_exponent:.2f} in the exponent here, more than the gain."
        )
    else:
        conclusion = "These samples are too few to measure so small a difference in rates."
    page.display_markdown(
        f"On *{VERY_SMOOTH}*, the posterior mean beats the kernel estimator in {wins.sum()} of "
        f"{len(wins)} samples, and the ratio goes from {over_kernel[VERY_SMOOTH].iloc[0]:.2f} to "
        f"{over_kernel[VERY_SMOOTH].iloc[-1]:.2f}. Its exponent minus the kernel estimator's is "
        f"{lead:+.3f} ± {lead_error:.3f}, against an asymptotic $7/16 - 2/5$ = "
        f"{7 / 16 - 2 / 5:+.3f}. {conclusion}"
    )

# %% [markdown]
# ## How the model adapts
#
# The components' scale $\sigma_j$ acts as the bandwidth of column $j$, and we measure it in cells
# of that column. A scale that stays bounded pools a fixed number of levels, as the frequency
# estimator does. A scale that grows pools ever more of them. The theorem promises nothing about
# $\sigma_j$, so this is only an observation. We omit columns with two levels, where the data do not
# identify a scale.

# %% tags=["hide-input"]
scales = pd.DataFrame(
    {
        (name, j + 1, j in regime.minimax(sizes[-1]).unsmoothed): by_setting[
            f"sigma y{j + 1}"
        ].median()[name]
        for name, regime in cases.items()
        for j, level_count in enumerate(regime.levels(sizes[-1]))
        if level_count > 2
    }
).rename_axis(columns=["truth", "column", "is_unsmoothed"])
ax = create_size_axes("", r"$\sigma_j$ in cells", figsize=(5, 3.2))
summaries = []
for is_unsmoothed, group in scales.T.groupby("is_unsmoothed"):
    role, factors = "in" if is_unsmoothed else "outside", group[sizes[-1]] / group[sizes[0]]
    lines = ax.plot(group.T, "o-", color=PINK if is_unsmoothed else BLUE, markersize=3)
    lines[0].set_label(f"columns {role} $J_*$")
    summaries.append(f"{factors.min():.1f} to {factors.max():.1f} {role} $J_*$")
ax.yaxis.set_major_locator(LogLocator(subs=(1, 3), numticks=12))
ax.legend()
page.display_figure(
    ax.figure,
    "scales",
    caption="The posterior median of the scale, with one line for each discrete column of each "
    f"truth. From the first size to the last it is multiplied by {nb.format_list(summaries)}.",
    alt_text="Scales grow with n in the columns that theory smooths, and not in the others.",
)

# %% [markdown]
# ## A table with no smoothness
#
# Adaptation must also work in reverse. Here each truth is an 8 × 8 table drawn uniformly from the
# probability simplex, so a cell says nothing about its neighbours. The frequency estimator is then
# hard to beat, and the mixture has to discover that it should not smooth. We also fit
# `model="auto"`, the default of `mixdc.fit`, which [notebook 08](08_beyond_the_paper.ipynb)
# describes.

# %% tags=["hide-input"]
rough_keys = list(product(["rough"], rough_sizes, range(rough_replications)))
rough = run_experiment(summarize_baselines, rough_keys)
rough_fits = {
    model: run_experiment(summarize_fit, rough_keys, model=model) for model in ("paper", "auto")
}
rough = rough.assign(**{model: fits["posterior mean"] for model, fits in rough_fits.items()})
rough = rough.groupby("n").mean()
over_frequencies = rough[list(rough_fits)].div(rough.frequencies, axis=0)
page.display_markdown(f"Mean $d_{{TV}}$ of each estimate, over {rough_replications} tables:")
page.display_table(label_sizes(rough.T.map("{:.3f}".format)), "rough_table")
page.display_markdown(
    "Divided by that of the frequency estimator, the posterior mean's error is at most "
    + nb.format_list(
        f"{over_frequencies[model].max():.2f} under `{model}` ({fits.converged.sum()} of "
        f"{len(fits)} fits converged)"
        for model, fits in rough_fits.items()
    )
    + "."
)

# %% [markdown]
# ## Does the default model keep up?
#
# `model="auto"` adds flexibility that the theorem does not cover, and flexibility can cost accuracy
# where it is not needed. We fit it to some of the same samples. Each entry is the error of its
# posterior mean over that of `model="paper"`, so below 1 favours `auto`.

# %% tags=["hide-input"]
auto_keys = [(name, n, r) for name, n, r in keys if n in auto_sizes and r < auto_replications]
auto_errors = run_experiment(summarize_fit, auto_keys, model="auto")["posterior mean"]
paper_errors = results["posterior mean"][auto_errors.index]
over_paper = (
    auto_errors.groupby(["truth", "n"]).mean() / paper_errors.groupby(["truth", "n"]).mean()
).unstack()
mean_over_paper = over_paper.mean(axis=1)
display_by_truth(
    format_cells(label_sizes(over_paper).assign(mean=mean_over_paper)), "auto_against_paper"
)
behind = [f"*{name}*" for name in mean_over_paper.index[mean_over_paper > 1.1]]
page.display_markdown(
    f"Averaged over the sizes, the ratio runs from {mean_over_paper.min():.2f} to "
    f"{mean_over_paper.max():.2f}. `auto` is more than 10% worse on "
    f"{nb.format_list(behind) if behind else 'no truth'}. Each entry rests on only "
    f"{auto_replications} of the samples."
)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
LESSONS = {
    "both coarse": "No smoothing is needed, and the rate is the parametric one.",
    ALTERNATING: "The second column must be smoothed, and the first must not.",
    "fine by binary": "The fine column must be smoothed within each level of the binary one.",
    BOTH_FINE: "Cells are as many as rows, so the frequency estimator is inconsistent.",
    "coarse by continuous": "This is density estimation within each of a few levels.",
    VERY_SMOOTH: "The minimax rate is beyond a non-negative kernel, but only by a small "
    "power of $n$.",
}
lines = [
    f"With one prior and no tuning, the posterior's distance from the truth stayed within "
    f"{ratios.posterior.max():.2f} times $\\Gamma_n$ on every truth and at every size. {verdict} "
    "Simulation cannot confirm an exponent up to logarithms, but it can tell these rates apart.\n"
]
for name in cases:
    final = errors.loc[name, sizes[-1]]
    rivals = {"kernel": "kernel estimator's", "frequencies": "frequency estimator's"}
    comparisons = [
        f"{final['posterior mean'] / final[method]:.2f} times the {label}"
        for method, label in rivals.items()
        if pd.notna(final[method])
    ]
    lines.append(
        f"- **{name.capitalize()}.** {LESSONS.get(name, '')} The posterior's exponent is "
        f"{exponents.posterior[name]:.2f} ± {standard_errors.posterior[name]:.2f}, against "
        f"{exponents.minimax[name]:.2f} for $\\Gamma_n$. At {sizes[-1]:,} rows, its mean's error "
        f"is {nb.format_list(comparisons)}."
    )
page.display_markdown("\n".join(lines))

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** In *fine by binary*, $N_1 = n^{2/3}$, $N_2 = 2$ and $\beta_1 = 1/2$. Find the
# exponents of $\Gamma_n$ and of the frequency estimator. How many times more rows does each need
# to halve its error?
#
# <details><summary>Solution</summary>
#
# Leaving only the binary column unsmoothed gives $N_J = 2$ and $b_J = 2$, so
# $\Gamma_n \propto n^{-1/4}$. The frequency estimator has $\sqrt{N_1 N_2/n} \propto n^{-1/6}$.
# Halving the error takes $2^4 = 16$ times as many rows at the minimax rate, and $2^6 = 64$ times as
# many without smoothing.
#
# </details>
#
# **Exercise 2.** Octave $l$ multiplies the density by about $1 + c_l \cos(2^l \pi z)$, with
# $c_l \propto 2^{-l\beta}$. Suppose that expressing it takes a number of components proportional to
# $2^l$, each at a fixed cost in log prior probability. By what factor must $n$ grow between one
# octave and the next, and what rate results?
#
# <details><summary>Solution</summary>
#
# The octave gains about $n c_l^2/4$ in log-likelihood. That repays a cost proportional to $2^l$
# once $n \propto 2^{l(1 + 2\beta)}$, so each further octave takes $2^{1 + 2\beta}$ times as many
# rows. It lowers the bias by the factor $2^{-\beta}$, which gives the error
# $n^{-\beta/(1 + 2\beta)}$: the minimax rate, attained in steps. With a second smoothed coordinate,
# every component must be repeated along it too, so the steps are longer.
#
# </details>
#
# **Exercise 3.** How much must $n$ grow for the posterior mean to gain a further factor of 2 on the
# kernel estimator when $\beta = 3.5$, if both follow their asymptotic rates?

# %% tags=["hide-input"]
page.display_solution(
    f"The ratio of the errors falls like $n^{{-(7/16 - 2/5)}}$, so $n$ must grow by a factor of "
    f"$2^{{1/{7 / 16 - 2 / 5:.4f}}} \\approx 10^{{{np.log10(2) / (7 / 16 - 2 / 5):.0f}}}$. At "
    "realistic sizes, constants matter more than this difference in rates."
)

# %% [markdown]
# ## Limits
#
# - These truths illustrate the theorem without meeting its literal assumptions: the tapered density
#   violates (4.14) with a constant envelope, and our prior is placed on standardized columns.
# - The standard errors of the exponents rest on few samples, and reflect sampling noise only. The
#   curves are not straight, because grids grow in whole steps and octaves enter one at a time.
# - Chains that agree are evidence of convergence, not proof. Both could have missed a mode.
# - The kernel estimator also adapts, through one cross-validated bandwidth for each column, and it
#   suits these truths: they have two columns and are equally smooth everywhere.
#   [Notebook 07](07_sparse_tables.ipynb) turns to a sparse table in more dimensions.
# - Distances along a continuous column are sums over its recording bins, plus the mass outside
#   $[0, 1]$. The bins are far narrower than any fitted bandwidth.
#
# ## References
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342.
# - Hall, P. and Titterington, D. M. (1987). On smoothing sparse multinomial data. *Australian
#   Journal of Statistics* 29, 19–37. When a kernel beats the frequency estimator.
# - Shen, W., Tokdar, S. T. and Ghosal, S. (2013). Adaptive Bayesian multivariate density estimation
#   with Dirichlet mixtures. *Biometrika* 100, 623–640. Adaptation for continuous data.

# %% [markdown]
# Previous: [05 Why the posterior contracts](05_contraction_theory.ipynb) ·
# Next: [07 Sparse tables](07_sparse_tables.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
