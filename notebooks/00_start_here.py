# %% [markdown]
# # Start here: what can a sparse table tell us?
#
# Frequencies fail on a table with more cells than rows, and one mixture of normals answers the
# questions that they cannot.
#
# The method is that of [Norets and Pelenis (2018)](#References), which we call *the paper*. This
# notebook applies it to a real survey in five minutes, with no mathematics. The later ones explain
# why it works, and check that it does.

# %% tags=["parameters"]
seed = 1
held_out_share = 0.3
out_dir = ""

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from scipy import stats
from support.baselines import estimate_frequencies, fit_product_kernel

import mixdc
from mixdc import datasets
from mixdc.reporting import plots
from mixdc.reporting.notebooks import page as nb
from mixdc.theory.cells import count_cells

page = nb.Page("00_start_here", out_dir)
BLACK, BLUE, ORANGE = (nb.COLORS[name] for name in ("truth", "mixdc", "frequencies"))
# The text says whether each fit converged.
warnings.simplefilter("ignore", mixdc.ConvergenceWarning)


def create_panels(count):
    return zip(*(plt.subplots(figsize=nb.PANEL_SIZE) for _ in range(count)), strict=True)


# %% [markdown]
# ## A small survey is a large table
#
# We take five answers from the 1996 American National Election Studies. Ideology runs from 1
# (extremely liberal) to 7 (extremely conservative), and the vote is for Clinton, the Democrat, or
# Dole, the Republican. Some respondents are held out as a test set.

# %%
survey = datasets.load("anes96")[["age", "education", "own_ideology", "party", "vote"]]
held_out = survey.sample(frac=held_out_share, random_state=seed)
data = survey.drop(held_out.index)
page.display_table(data.head(4).reset_index(drop=True), "first_rows")

# %% tags=["hide-input"]
levels = {name: survey[name].drop_duplicates().sort_values().tolist() for name in survey}
levels["age"] = list(range(survey.age.min(), survey.age.max() + 1))


def encode_levels(rows, names=tuple(levels)):
    return np.column_stack([pd.Index(levels[name]).get_indexer(rows[name]) for name in names])


counts = count_cells(encode_levels(data), [len(values) for values in levels.values()])
held_out_cells = tuple(encode_levels(held_out).T)
unseen_count = np.sum(counts[held_out_cells] == 0)
page.display_markdown(
    f"Every combination of answers is a **cell**. There are {' × '.join(map(str, counts.shape))} = "
    f"{counts.size:,} cells and {len(data)} respondents, so {np.mean(counts == 0):.1%} of the "
    "cells are empty. The **frequency estimator** takes a cell's share of the rows as its "
    f"probability. By that estimate, {unseen_count} of the {len(held_out)} held-out respondents "
    "cannot exist."
)

# %% [markdown]
# ## The idea: a smooth density behind the cells
#
# A 44-year-old is much like a 45-year-old, and frequencies ignore that. So treat each ordered
# answer as a continuous **latent variable** that was rounded, as an ordered probit does. A cell's
# probability is then an area under a density, and neighbouring cells share information through the
# density's shape. We model that density as a mixture of normals.

# %% tags=["hide-input"]
weights, normals = np.array([0.45, 0.55]), stats.norm([3.0, 5.4], [1.0, 0.75])
z, edges = np.linspace(0, 8, 400), np.arange(1.5, 7)
components = weights * normals.pdf(z[:, None])
density = components.sum(axis=1)
probabilities = np.diff([0, *normals.cdf(edges[:, None]) @ weights, 1])
panels, (latent_ax, observed_ax) = create_panels(2)
latent_ax.fill_between(z, density, where=abs(z - 5) <= 0.5, color=BLUE, alpha=0.6, lw=0)
latent_ax.plot(z, components, "--", color=BLUE, lw=1)
latent_ax.plot(z, density, color=BLACK)
latent_ax.vlines(edges, 0, normals.pdf(edges[:, None]) @ weights, color=BLACK, lw=0.6)
latent_ax.set(title="a mixture, cut into cells", xlabel="latent value", ylabel="density")
bars = observed_ax.bar(range(1, 8), probabilities, color=BLUE, alpha=0.25)
bars[4].set_alpha(0.6)
observed_ax.set(title="the area of each cell", xlabel="answer", ylabel="probability")
plt.setp([latent_ax, observed_ax], xlim=(0, 8), ylim=(0, 0.34), xticks=range(1, 8))
page.display_figure(
    panels,
    "idea",
    caption="An invented column with seven levels. Two normals (dashed) add up to the latent "
    f"density. The shaded area, {probabilities[4]:.2f}, is the probability of answer 5.",
    alt_text=[
        "A density with two peaks is cut into seven cells, and the fifth is shaded.",
        "Seven bars repeat the density's shape, with peaks at answers 3 and 5.",
    ],
)

# %% [markdown]
# Wide normals smooth over many cells. Narrow ones fit inside a single cell, which reproduces the
# frequency estimator. The posterior learns how many normals to use and how wide to make them in
# each column, so there is no bandwidth to choose. A continuous column is simply not rounded.
#
# ## The fit
#
# One call infers the kind of each column and samples the posterior. Its default model, `auto`,
# [extends the paper's mixture](08_beyond_the_paper.ipynb).

# %%
fit = mixdc.fit(data, seed=seed)
fit

# %% [markdown]
# We cannot draw five dimensions, so here is one slice: party and ideology among young people who
# finished high school and went no further.

# %% tags=["hide-input"]
group = {"age": pd.Interval(18, 35), "education": "High school"}
pair = ["party", "own_ideology"]
grid = pd.MultiIndex.from_product([levels[name] for name in pair], names=pair)


def count_group_rows(rows):
    is_young = rows.age.map(lambda age: age in group["age"])
    rows = rows[is_young & rows.education.eq(group["education"])]
    return count_cells(encode_levels(rows, pair), grid.levshape)


group_counts, held_out_counts = count_group_rows(data), count_group_rows(held_out)
query = pd.DataFrame([dict(zip(pair, cell, strict=True)) | group for cell in grid])
estimates = {
    "frequencies": estimate_frequencies(group_counts),
    "mixdc": np.exp(fit.logpdf(query, given=list(group))).reshape(grid.levshape),
}
assert np.isclose(estimates["mixdc"].sum(), 1, atol=1e-3)

panels, axes = create_panels(2)
norm = PowerNorm(0.5, 0, np.max(list(estimates.values())))
party, ideology = np.nonzero(held_out_counts)
for ax, (title, estimate) in zip(axes, estimates.items(), strict=True):
    nonzero_cells = np.ma.masked_equal(estimate, 0)
    mesh = ax.pcolormesh(range(1, 8), range(7), nonzero_cells, cmap="Blues", norm=norm)
    ax.scatter(ideology + 1, party, 30 * held_out_counts[party, ideology], ORANGE, edgecolors="w")
    ax.set(title=title, xlabel="ideology, liberal to conservative", xticks=range(1, 8))
    ax.set_yticks(range(7), levels["party"], fontsize="small")
    ax.figure.colorbar(mesh, ax=ax, aspect=30, pad=0.02, ticks=[0, 0.02, 0.05, 0.1])
is_empty = group_counts == 0
page.display_figure(
    panels,
    "slice",
    caption="The probability of each cell among high-school graduates aged "
    f"{group['age'].right} or under, on a square-root scale. White cells have probability zero. "
    "Circles mark held-out respondents, and are larger where there are several.",
    alt_text=[
        f"Frequencies leave {is_empty.sum()} of {is_empty.size} cells at zero.",
        "The fit gives every cell a probability, highest along a ridge from liberal Democrats to "
        "conservative Republicans.",
    ],
    is_cover=True,
)
page.display_markdown(
    f"The group's {group_counts.sum():.0f} respondents leave {is_empty.sum()} of the "
    f"{is_empty.size} cells empty, and {held_out_counts[is_empty].sum():.0f} of its "
    f"{held_out_counts.sum():.0f} held-out respondents fall in those. The fit also learns from "
    "people of other ages and schooling, and leaves no cell impossible."
)

# %% [markdown]
# ## Is it any better?
#
# A fair test is the **log score**: the mean log probability that an estimate gives to the held-out
# rows. Higher is better. Frequencies score $-\infty$ as soon as one row falls in an empty cell, so
# we compare two standard remedies: treating the columns as independent, and a kernel estimator
# that spreads each row over nearby cells, with cross-validated bandwidths. We also fit the paper's
# own model, without the extensions.

# %%
paper_fit = mixdc.fit(data, model="paper", seed=seed)
log_scores = {"mixdc, paper": paper_fit.logpdf(held_out), "mixdc, auto": fit.logpdf(held_out)}

# %% tags=["hide-input"]
independent_scores = 0
for axis, (codes, level_count) in enumerate(zip(held_out_cells, counts.shape, strict=True)):
    # Half a row in every level keeps an unobserved age possible.
    marginal_counts = np.moveaxis(counts, axis, 0).reshape(level_count, -1).sum(axis=1) + 0.5
    independent_scores += np.log(estimate_frequencies(marginal_counts)[codes])
kernel_scores = np.log(fit_product_kernel(counts).table[held_out_cells])
scores = pd.DataFrame(
    {"independent columns": independent_scores, "kernel": kernel_scores} | log_scores
)
gains = scores.sub(scores.kernel, axis=0).drop(columns="kernel")
score_table = {
    "log score": scores.mean().map("{:.2f}".format),
    "gain over the kernel": gains.mean().map("{:+.2f}".format)
    + gains.sem().map(" ± {:.2f}".format),
}
page.display_table(pd.DataFrame(score_table).loc[list(scores)], "scores")
t_statistics = gains.mean() / gains.sem()
verdicts = pd.cut(
    t_statistics, [-np.inf, -2, 2, np.inf], labels=["behind", "level with", "ahead of"]
)
probability_ratio = np.exp(gains["mixdc, auto"].mean())
page.display_markdown(
    "Here ± is one standard error. Allowing two, the paper's model is "
    f"{verdicts['mixdc, paper']} the kernel, and `auto` is {verdicts['mixdc, auto']} it."
    + "".join(
        f" The run of `{result.model}` did not converge, so repeat it with more draws."
        for result in (paper_fit, fit)
        if not result.converged
    )
)

# %% [markdown]
# ## What can we ask?
#
# The fit is a joint distribution, so any column can be predicted from any others. Columns that we
# do not mention are integrated out. How likely is a 30-year-old independent to vote for Dole, at
# three levels of ideology?

# %%
voters = pd.DataFrame({"age": 30, "party": "Independent", "own_ideology": [2, 4, 6]})
prediction = fit.predict("vote", voters.assign(vote="Dole"), "probability")
page.display_table(voters[["own_ideology"]].join(prediction.map("{:.2f}".format)), "vote")

# %% tags=["hide-input"]
page.display_markdown(
    "`lower` and `upper` bound a 90% credible band. Frequencies could use only the rows that match "
    f"one of these voters exactly, and the data hold {len(data.merge(voters)) or 'none'}. "
    "Probabilities, means and quantiles can also be drawn as curves."
)

# %%
panels, (vote_ax, ideology_ax) = create_panels(2)
plots.conditional(fit, "vote", "own_ideology", data, ax=vote_ax)
plots.conditional(fit, "own_ideology", "age", data, ax=ideology_ax)
page.display_figure(
    panels,
    "curves",
    caption="Two conditional curves from the same fit. Orange points are the data's own averages. "
    "The band is for the population's curve, so noisy points may fall outside it.",
    alt_text=[
        "The probability of voting for Dole rises steeply from liberals to conservatives.",
        "Mean ideology is somewhat more conservative at older ages.",
    ],
)

# %% [markdown]
# We can also simulate new respondents, here Dole voters over 65. In the same way, `fit.impute`
# fills in missing answers.

# %%
older_voters = fit.sample(4, given={"vote": "Dole", "age": pd.Interval(65, np.inf)}, seed=seed)
page.display_table(older_voters, "simulated")

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
page.display_markdown(
    "A sparse table can tell us about every cell, provided that neighbouring cells are alike. With "
    f"{len(data)} rows for {counts.size:,} cells, frequencies rule out "
    f"{unseen_count / len(held_out):.0%} of new respondents. The mixture rules out none, and gives "
    f"them {probability_ratio:.2f} times the probability that a tuned kernel does, in the "
    "geometric mean."
)

# %% [markdown]
# Smoothing is not always right: frequencies are better for a column with few levels, or one that
# jumps from level to level. The paper finds the **minimax rate**, the best at which any estimator
# can learn such a table, and which columns to smooth to attain it. It then shows that the mixture's
# posterior contracts at that rate, up to logarithms, without being told how smooth the truth is.
#
# - **The problem.** [01](01_setting.ipynb) says what a smooth table is, and
#   [02](02_lower_bounds.ipynb) how well any estimator can learn one.
# - **The method.** [03](03_prior.ipynb) gives the model, and [04](04_mcmc.ipynb) its sampler.
# - **The theorem.** [05](05_contraction_theory.ipynb) explains it, and
#   [06](06_contraction_experiments.ipynb) tests it.
# - **Practice.** [07](07_sparse_tables.ipynb) measures the gain on a sparse table,
#   [08](08_beyond_the_paper.ipynb) shows what `auto` adds,
#   [09](09_conditional_distributions.ipynb) answers applied questions, and
#   [10](10_benchmarks.ipynb) compares other packages.
#
# For a report on a table of your own, run `mixdc report FILE`.
#
# ## Exercises
#
# **Exercise 1.** Adding a constant $\alpha$ to every cell's count also avoids zero probabilities.
# What log score does the best $\alpha$ reach, even if it is chosen on the held-out rows? Why?

# %% tags=["hide-input"]
pseudocounts = np.geomspace(1e-4, 10, 200)[:, None]
smoothed = (counts[held_out_cells] + pseudocounts) / (len(data) + pseudocounts * counts.size)
smoothed_scores = np.log(smoothed).mean(axis=1)
page.display_solution(
    rf"A cell with $c$ of the $n$ rows gets $(c + \alpha)/(n + {counts.size}\,\alpha)$. The best "
    rf"$\alpha$ is {pseudocounts[smoothed_scores.argmax(), 0]:.2g}, and scores "
    f"{smoothed_scores.max():.2f}, against {scores['mixdc, auto'].mean():.2f} for `auto`. Every "
    "empty cell gets the same probability, whether it is next to a hundred respondents or to none."
)

# %% [markdown]
# **Exercise 2.** Ask the fit for the probability of voting for Dole at ages 25 and 70, first
# without conditioning on party and then among strong Democrats. How do the bands compare with what
# the matching rows alone could give?

# %% tags=["hide-input"]
solution_lines = []
for description, conditions in [("All", {}), ("Strong Democrats", {"party": levels["party"][0]})]:
    for age in (25, 70):
        row = pd.DataFrame([{"age": age} | conditions])
        estimate, lower, upper = fit.predict("vote", row.assign(vote="Dole"), "probability").iloc[0]
        solution_lines.append(
            f"| {description}, {age} | {estimate:.2f} ({lower:.2f} to {upper:.2f}) "
            f"| {len(data.merge(row))} |"
        )
page.display_solution(
    'Call `fit.predict("vote", {"age": [25, 70], "vote": "Dole"}, "probability")`, and then add '
    "`party` to the dictionary.\n\n| voters | probability (90% band) | matching rows |\n|-|-|-|\n"
    + "\n".join(solution_lines)
    + "\n\nA frequency near one half from ten rows has a 90% interval of about "
    f"±{stats.norm.ppf(0.95) * np.sqrt(0.25 / 10):.2f}. The fit pools neighbouring ages instead."
)

# %% [markdown]
# ## Limits
#
# - The scores come from one split of one survey. The two remedies are told the whole survey's range
#   of ages, and `mixdc` is not.
# - The paper's theorem covers `model="paper"`, and not the extensions in `auto`.
# - We treat the rows as independent draws, and use neither the survey's design nor its weights.
#
# ## References
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342.
# - The 1996 American National Election Studies, as extracted in statsmodels (public domain).

# %% [markdown]
# Next: [01 The setting](01_setting.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
