# %% [markdown]
# # How much does smoothing gain on a sparse table?
#
# We draw small samples from a known population with thousands of cells, and measure how far
# frequencies, a kernel and the mixtures land from it.
#
# This is the firm-entry experiment from the 2022 journal version of the paper, which we call *the
# article*. Structural models of entry start from the probabilities of market states and choices,
# and a sample leaves most of those cells empty. We repeat the experiment, set the results against
# the article's claims, and add the default model of `mixdc.fit`.

# %% tags=["parameters"]
seed = 0
# The authors' ts_master.mat, or a CSV of cells with a column `count`. Empty: a stand-in.
population = ""
n_rows = 150
replications = 3
fixed_m = [1, 2, 6, 20]
# The length of each run, as arguments of mixdc.fit. Empty means the default.
variable_run = {"chains": 2, "warmup": 50, "draws": 50}
fixed_run = {"chains": 1, "warmup": 50, "draws": 50}
n_jobs = 1
scheduler = ""
out_dir = ""

# %% tags=["hide-input"]
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from scipy.optimize import brentq
from scipy.stats import binom
from support import populations
from support.baselines import estimate_frequencies, fit_product_kernel

import mixdc
from mixdc import datasets
from mixdc.reporting.grid import run_grid
from mixdc.reporting.notebooks import page as nb
from mixdc.reporting.plots.drawing import format_label
from mixdc.theory.cells import count_cells

page = nb.Page("07_sparse_tables", out_dir)
COLORS = {
    "frequencies": nb.COLORS["frequencies"],
    "kernel": nb.COLORS["kernel"],
    "paper": "#777777",
    "journal": nb.COLORS["other"],
    "auto": nb.COLORS["mixdc"],
}
assert replications > 1, "Standard errors need at least two replications."

# %% [markdown]
# ## The population
#
# The article's population is one million market-years, simulated from the entry and exit game of
# Pakes, Ostrovsky and Berry (2007). A row holds the market's size, the number of firms, and how
# many enter and exit.
#
# The data are not ours to redistribute. They are the file `ts_master.mat` in the article's
# replication package, `papers/replication_code_eca_disc_cont_mixtures.zip` in
# [Andriy Norets's repository](https://github.com/anorets/anorets.github.io). Put that file in
# `data/`, and set `population` to its path or run
#
# ```bash
# mixdc render 07 --profile full -p population data/ts_master.mat
# ```
#
# Without it, the notebook runs on a stand-in and says so. Any table of integers can also take its
# place, as a CSV with one row for each cell and a column `count`.

# %% tags=["hide-input"]
MAX_GRID_SIZE = 10**7  # The kernel holds the whole grid in memory.

counts = populations.load(population)
cells, truth = counts.index.to_frame(index=False), (counts / counts.sum()).to_numpy()
codes = (cells - cells.min()).to_numpy()
shape = tuple(int(size) for size in codes.max(axis=0) + 1)
grid_size = np.prod(shape, dtype=float)
if grid_size > MAX_GRID_SIZE:
    raise mixdc.InputError(
        f"population must span at most {MAX_GRID_SIZE:,} cells; got {grid_size:,.0f}."
    )

population_name = "population" if population else "stand-in population"
source = (
    f"This run reads its population from {nb.escape_markdown(Path(population).name)}."
    if population
    else "**This run uses a stand-in,** so the article's figures do not apply to it. It treats the "
    f"respondents of a survey as a population: {datasets.CREDITS['anes96']}"
)
expected_empty = (1 - truth) ** n_rows
page.display_markdown(
    f"{source} Its {counts.sum():,} rows fall in {len(cells):,} cells of a "
    f"{' × '.join(map(str, shape))} grid. A sample of {n_rows:,} rows is expected to miss "
    f"{expected_empty.mean():.0%} of those cells, which hold {expected_empty @ truth:.0%} of the "
    "population."
)

# %% [markdown]
# ## The estimators
#
# - The **frequency estimator** gives each cell its share of the sample.
# - The **kernel estimator** spreads each row over nearby cells, with weights that fall
#   geometrically. It chooses one bandwidth for each column by leave-one-out likelihood.
# - **`paper`** is the mixture (4.1) of [notebook 03](03_prior.ipynb), whose $m$ components share
#   their scales.
# - **`journal`** is the article's model, which gives each component scales of its own.
# - **`auto`** is our default, described in [notebook 08](08_beyond_the_paper.ipynb).
#
# All of them read each column as ordinal over the population's range. A mixture's estimate is its
# posterior mean. As in the article, the error of an estimate $\hat p$ is a sum over the cells $y$
# that occur in the population $p_0$:
#
# $$L_1 = \sum_{y:\ p_0(y) > 0} |\hat p(y) - p_0(y)|.$$
#
# That forgives mass put on cells that never occur. Adding that mass gives the total variation
# $d_{TV}$ of the other notebooks, which runs from 0 to 2. We report both.

# %% tags=["hide-input"]
kinds = {name: mixdc.Ordinal(range(cells[name].min(), cells[name].max() + 1)) for name in cells}


def estimate_probabilities(method, sample, m=None, run=None):
    """Draw one sample, and estimate the probability of each of the population's cells."""
    indices = np.random.default_rng(sample).choice(len(cells), size=n_rows, p=truth)
    if method in ("frequencies", "kernel"):
        table = count_cells(codes[indices], shape)
        table = (
            estimate_frequencies(table)
            if method == "frequencies"
            else fit_product_kernel(table).table
        )
        return {"p": table[tuple(codes.T)]}
    with warnings.catch_warnings(action="ignore", category=mixdc.ConvergenceWarning):
        prior = mixdc.Prior(fixed_components=m)
        fit = mixdc.fit(
            cells.iloc[indices], kinds, method, prior, seed=sample, progress=False, **run
        )
    return {"p": np.exp(fit.logpdf(cells)), "mean m": fit.m.mean(), "converged": fit.converged}


def run_experiment(settings):
    """Return one row for each setting and sample. Every setting meets the same samples."""
    grid = [
        setting | {"sample": 1000 * seed + r} for setting in settings for r in range(replications)
    ]
    rows = pd.DataFrame(grid).join(
        pd.DataFrame(run_grid(estimate_probabilities, grid, n_jobs, scheduler))
    )
    p = np.stack(rows.p)
    error = np.abs(p - truth).sum(axis=1)
    return rows.assign(L1=error, d_TV=error + 1 - p.sum(axis=1))


results = run_experiment([{"method": method, "run": variable_run} for method in COLORS])
assert np.all(results.L1 <= results.d_TV + 1e-6)  # no estimate has a total mass above 1

# %% [markdown]
# The frequency estimator's expected error is known exactly, which checks the simulation. A cell's
# count is binomial, and its mean absolute deviation has a closed form.


# %%
def compute_frequency_error(n):
    """Return the expected L1 error of the frequency estimator from n rows."""
    threshold = np.floor(n * truth) + 1
    return np.sum(2 * threshold * (1 - truth) * binom.pmf(threshold, n, truth)) / n


def find_equivalent_size(error):
    """Return the sample size, to two digits, at which the frequency estimator has this error."""
    log_size = brentq(lambda log_n: compute_frequency_error(round(np.exp(log_n))) - error, 0, 25)
    return float(f"{np.exp(log_size):.2g}")


# One row changes L1 by at most 2/n, so its standard deviation is at most 1/√n.
frequency_errors = results.L1[results.method == "frequencies"]
deviation = frequency_errors.mean() - compute_frequency_error(n_rows)
assert abs(deviation) < 3 / np.sqrt(n_rows * replications)

# %% [markdown]
# ## One sample
#
# We look at the first sample before we average.

# %% tags=["hide-input"]
first = results.groupby("method").head(1).set_index("method")
shown = ["frequencies", "kernel", "journal", "auto"]
x, y = cells.columns[:2]
extent = [end for name in (x, y) for end in (cells[name].min() - 0.5, cells[name].max() + 0.5)]


def compute_margin(p):
    table = np.zeros(shape[:2])
    np.add.at(table, tuple(codes.T[:2]), p)
    return table.T


style = {"cmap": "Blues", "norm": PowerNorm(0.5, 0, compute_margin(truth).max()), "aspect": "auto"}
tables, figures = {population_name: truth, **first.p}, []
for name, p in tables.items():
    figure, ax = plt.subplots(figsize=(2.7, 2.3))
    ax.imshow(compute_margin(p), origin="lower", extent=extent, **style)
    ax.set(title=name, xlabel=format_label(x), ylabel=format_label(y))
    ax.locator_params(integer=True, nbins=4)
    figures.append(figure)
page.display_figure(
    figures,
    "one_sample",
    caption=f"The {population_name} and five estimates from {n_rows:,} rows, summed over all but "
    "the first two columns. Darker cells are more probable, on one square-root scale.",
    alt_text=[
        f"A heat map of the first two columns' joint probabilities: {name}." for name in tables
    ],
    is_cover=True,
)

# %% [markdown]
# Summing hides much of the error. So here is every cell of the full table, its estimate against its
# true probability. A perfect estimate would lie on the line.

# %% tags=["hide-input"]
floor = 10 ** np.floor(np.log10(truth.min()) - 0.5)
axes = [plt.subplots(figsize=(4, 2.7))[1] for _ in shown]
for ax, name in zip(axes, shown, strict=True):
    ax.loglog(truth, first.p[name].clip(floor), ".", color=COLORS[name], ms=4, alpha=0.5, mew=0)
    ax.axline((floor, floor), (1, 1), color=nb.COLORS["truth"], lw=0.8)
    ax.set(
        title=f"{name}: $L_1$ = {first.L1[name]:.2f}", xlabel="true probability", ylabel="estimate"
    )
    ax.set(xlim=(truth.min() / 2, 3 * truth.max()), ylim=(floor / 2, 3 * truth.max()))
    ax.minorticks_off()
page.display_figure(
    [ax.figure for ax in axes],
    "every_cell",
    caption=f"Every cell of the {population_name}. Estimates under "
    f"$10^{{{np.log10(floor):.0f}}}$ are drawn at that height. Frequencies can only be multiples "
    f"of 1/{n_rows:,}, and {np.mean(first.p.frequencies == 0):.0%} of them are zero. The other "
    "estimators borrow from neighbouring cells, so they can fill the range between.",
    alt_text=[
        f"Estimated against true probabilities for {name}, whose error is {first.L1[name]:.2f}."
        for name in shown
    ],
)

# %% [markdown]
# ## Every sample
#
# Now we repeat that on new samples.

# %% tags=["hide-input"]
errors = results.pivot(index="sample", columns="method", values="L1")[list(COLORS)]
mean_error = errors.mean()
fig, ax = plt.subplots(figsize=(5.5, 3.2))
ax.plot(errors.T.to_numpy(), color="#999999", lw=0.5, alpha=0.4)
for position, (name, color) in enumerate(COLORS.items()):
    ax.plot(np.full(replications, position), errors[name], "o", color=color, ms=4, alpha=0.6, mew=0)
    ax.hlines(mean_error[name], position - 0.2, position + 0.2, color=color, lw=2.5)
ax.set(xticks=range(len(COLORS)), xticklabels=list(COLORS), ylabel="$L_1$ error", ylim=(0, None))
page.display_figure(
    fig,
    "errors",
    caption=f"Errors on {replications} samples of {n_rows:,} rows from the {population_name}. A "
    "grey line joins the errors on one sample, and bars mark the means.",
    alt_text="Mean errors: "
    + ", ".join(f"{name} {error:.2f}" for name, error in mean_error.items())
    + ".",
)

by_method = results.groupby("method", sort=False)
summary = {
    "L₁": mean_error.map("{:.3f}".format) + errors.sem().map(" ± {:.3f}".format),
    "total variation": by_method.d_TV.mean().map("{:.3f}".format),
    "beats kernel": errors.lt(errors.kernel, axis=0).sum().drop("kernel").map(str),
    "mean m": by_method["mean m"].mean().map("{:.1f}".format, na_action="ignore"),
}
page.display_table(pd.DataFrame(summary).loc[list(COLORS)].rename_axis(None), "errors")
passed = results.dropna(subset="converged").groupby("method", sort=False).converged.sum()
passed_text = nb.format_list(f"{count} of the `{name}` fits" for name, count in passed.items())
page.display_markdown(
    f"The table gives means over the {replications} samples, ± one standard error, and counts the "
    "samples on which each estimator beats the kernel. A component of `auto` has correlated "
    "columns, so its $m$ is not comparable with the others.\n\n"
    f"**`{mean_error.idxmin()}` has the least mean error,** and is best on "
    f"{(errors.idxmin(axis=1) == mean_error.idxmin()).sum()} of the {replications} samples. The "
    f"error of `auto` is {mean_error.auto / mean_error.journal:.2f} times that of `journal`. The "
    f"convergence check was passed by {passed_text}. Every fit is counted, passed or not."
)

# %% [markdown]
# ## Where does the gain come from?
#
# Does smoothing only fill the empty cells, or does it also reduce the noise in the cells
# that were observed? We split each error by how many rows of the sample fell in the cell.

# %% tags=["hide-input"]
GROUPS = ["empty cells", "cells with one row", "cells with several rows"]
cell_errors = {name: np.abs(np.stack(rows.p) - truth) for name, rows in by_method}
cell_counts = np.rint(n_rows * np.stack(by_method.get_group("frequencies").p)).clip(max=2)
parts = pd.DataFrame(
    {
        name: [error[cell_counts == k].sum() / replications for k in range(len(GROUPS))]
        for name, error in cell_errors.items()
    },
    index=GROUPS,
)
assert np.allclose(parts.sum(), mean_error)

fig, ax = plt.subplots(figsize=(5.5, 3.2))
parts.plot.bar(color=COLORS, width=0.8, rot=0, ax=ax)
ax.set_xticklabels([name.replace(" with ", " with\n") for name in GROUPS])
ax.set_ylabel("part of the mean $L_1$ error")
ax.set_ylim(0, 1.35 * parts.max(axis=None))
ax.legend(ncols=3, loc="upper center")
page.display_figure(
    fig,
    "error_by_cell",
    caption="The mean $L_1$ error, divided among cells by their number of rows in the sample.",
    alt_text="Bars of each estimator's error in empty cells, cells with one row, and the others.",
)
reduction = parts.frequencies - parts.auto
page.display_markdown(
    "From frequencies to `auto`, the error goes "
    + nb.format_list(
        f"from {row.frequencies:.2f} to {row.auto:.2f} in {name}" for name, row in parts.iterrows()
    )
    + f". Empty cells supply {reduction.iloc[0] / reduction.sum():.0%} of the net change."
)

# %% [markdown]
# ## Does the number of components need a prior?
#
# The theorem needs $m$ to grow with the sample, and a prior on $m$ arranges that. To see what it is
# worth at one sample size, we fix $m$ in the `journal` model and refit the same samples.

# %%
fixed = run_experiment([{"method": "journal", "m": m, "run": fixed_run} for m in fixed_m])
fixed_errors = fixed.pivot(index="sample", columns="m", values="L1")

# %% tags=["hide-input"]
curve = fixed_errors.mean()
fig, ax = plt.subplots(figsize=(5.5, 3.8))
ax.fill_between(
    curve.index, fixed_errors.min(), fixed_errors.max(), color=COLORS["journal"], alpha=0.2, lw=0
)
ax.semilogx(curve, "o-", color=COLORS["journal"], label="journal, fixed $m$")
for name in shown:
    title = f"{name}, variable $m$" if name in ("journal", "auto") else name
    ax.axhline(mean_error[name], ls="--", lw=1.2, color=COLORS[name], label=title)
ax.set(xlabel="components $m$", ylabel="$L_1$ error", ylim=(0, None))
ax.set_xticks(curve.index, map(str, curve.index))
ax.minorticks_off()
fig.legend(loc="outside upper center", ncols=2)
page.display_figure(
    fig,
    "fixed_m",
    caption="The error of `journal` with a fixed number of components. Lines are means over the "
    "samples, and the band is their range.",
    alt_text=f"The error goes from {curve.iloc[0]:.2f} at m = {curve.index[0]} to "
    f"{curve.iloc[-1]:.2f} at m = {curve.index[-1]}.",
)
regret = errors.journal - fixed_errors[curve.idxmin()]
page.display_markdown(
    "In hindsight the best of these "
    f"fixed values is $m$ = {curve.idxmin()}, with an error of {curve.min():.3f}. Leaving $m$ to "
    f"the posterior needs no hindsight, {'but raises' if regret.mean() > 0 else 'and lowers'} the "
    f"error by {abs(regret.mean()):.3f} ± {regret.sem():.3f}. Of the {len(fixed)} fits with a "
    f"fixed $m$, {fixed.converged.sum()} passed the convergence check."
)

# %% [markdown]
# ## Against the article
#
# The article reports on 50 samples of 500 rows from the firm-entry population. Here are its claims,
# beside what `journal` did above. A fixed $m$ *matches* a rival if its mean error is at most 5%
# higher.


# %% tags=["hide-input"]
def find_first_match(rival):
    matching = curve.index[curve <= 1.05 * mean_error[rival]]
    return f"m = {matching[0]}" if len(matching) else "never"


wins = (errors.journal < errors.kernel).sum()
claims = {
    "Frequencies' error over the mixture's": (
        "2.5",
        f"{mean_error.frequencies / mean_error.journal:.2f}",
    ),
    "Samples on which the mixture beats the kernel": ("50 of 50", f"{wins} of {replications}"),
    "Fixed m first matches frequencies at": ("m = 2", find_first_match("frequencies")),
    "Fixed m first matches the kernel at": ("m = 6", find_first_match("kernel")),
    "Loss from a large fixed m, against the best": (
        "none up to m = 30",
        f"{curve.iloc[-1] / curve.min() - 1:.1%} at m = {curve.index[-1]}",
    ),
}
page.display_table(
    pd.DataFrame(claims, ["the article", "this run" if population else "the stand-in"]).T,
    "against_the_article",
)

# %% [markdown]
# The two experiments differ in detail. Our samples are new, our sampler is not the authors', and
# we put the prior on standardized columns. The article's kernel is that of the R package np; ours
# is renormalized so that no mass leaks off the grid. [Notebook 10](10_benchmarks.ipynb) compares
# `mixdc` with other packages.
#
# ## The answer

# %% tags=["hide-input"]
best = mean_error.idxmin()
assert mean_error.journal < mean_error.frequencies
page.display_markdown(
    f"On the {population_name}, with {n_rows:,} rows, the frequency estimator's error is "
    f"{mean_error.frequencies:.2f}. Smoothing divides it by "
    + nb.format_list(
        f"{mean_error.frequencies / error:.1f} with `{name}`"
        for name, error in mean_error.drop("frequencies").items()
    )
    + f". To reach the error of `{best}`, the frequency estimator would need about "
    f"{find_equivalent_size(mean_error[best]):,.0f} rows. The number of components need not be "
    f"chosen: with a prior on it, the error of `journal` is {mean_error.journal / curve.min():.2f} "
    "times that of the best fixed value."
)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Show that the frequency estimator's $L_1$ error is at least twice the population
# mass of the cells that the sample misses. How much of its error does that bound explain?

# %% tags=["hide-input"]
lower_bound = 2 * expected_empty @ truth
page.display_solution(
    "The estimate and the population both sum to 1, so the total overestimate equals the total "
    "underestimate, and $L_1$ is twice the latter. An empty cell is underestimated by all of its "
    r"mass. In expectation the bound is $2 \sum_y p_0(y)\,(1 - p_0(y))^n$ = "
    f"{lower_bound:.2f}, which is {lower_bound / compute_frequency_error(n_rows):.0%} of the "
    "expected error."
)

# %% [markdown]
# **Exercise 2.** The frequency estimator's error is of order $n^{-1/2}$ on a fixed table. Does four
# times the sample halve it here?

# %% tags=["hide-input"]
page.display_solution(
    f"The exact expected error falls from {compute_frequency_error(n_rows):.3f} to "
    f"{compute_frequency_error(4 * n_rows):.3f}, a factor of "
    f"{compute_frequency_error(n_rows) / compute_frequency_error(4 * n_rows):.2f}. A cell's "
    "error is "
    r"about $\sqrt{2 p_0/(\pi n)}$ only once $n p_0 > 1$. Before that it is about $2 p_0$, "
    r"whatever "
    f"$n$ is, and {np.mean(4 * n_rows * truth < 1):.0%} of the cells are still in that range. "
    "This is why the paper lets the grid grow with $n$."
)

# %% [markdown]
# ## Limits
#
# - This is one population at one sample size. It says nothing about rates; for those, see
#   [notebook 06](06_contraction_experiments.ipynb).
# - Firm entry was among the tables that guided the design of `auto`, so its lead there may flatter
#   it.
# - No estimator is told the rules of the game. The smoothers put some mass on cells that never
#   occur, which is the gap between the two measures of error.
# - The population is itself a finite simulation, so its rarest cells are noisy.
#
# ## References
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342. The experiment and its
#   population are from the journal version, *Econometrica* 90(3), 2022.
# - Pakes, A., Ostrovsky, M. and Berry, S. (2007). Simple estimators for the parameters of discrete
#   dynamic games (with entry/exit examples). *RAND Journal of Economics* 38, 373–399.
# - Hall, P. and Titterington, D. M. (1987). On smoothing sparse multinomial data. *Australian
#   Journal of Statistics* 29, 19–37.

# %% [markdown]
# Previous: [06 Contraction experiments](06_contraction_experiments.ipynb) ·
# Next: [08 Beyond the paper](08_beyond_the_paper.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
