# %% [markdown]
# # Can one joint fit replace a regression?
#
# One fit gives every conditional distribution, with credible bands. An average effect needs one
# more step, a correction for the fit's own smoothing.
#
# [Norets and Pelenis (2018)](#References) estimate a joint distribution, but most applied questions
# are about one column given others. We derive the conditionals of the default model of
# [notebook 08](08_beyond_the_paper.ipynb), use them for probabilities and quantiles, and score them
# against count regressions. Then we see why an average of them is biased, and remove the bias.

# %% tags=["parameters"]
seed = 1
# True needs the `benchmarks` extra. False uses stand-ins, and omits AIPW and two real effects.
use_extras = False
max_row_count = 500
# The study of average effects: samples of each design, and rows in each sample.
replications = 2
study_row_count = 300
# Arguments of mixdc.fit, for the examples and for the study. Empty means the defaults.
run = {"chains": 4, "draws": 12}
study_run = {"chains": 2, "draws": 6}
n_jobs = 1
scheduler = ""
out_dir = ""

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from support import applied_data, conditional_kernel, effect_study
from support.known_truths import simulate_null_effect
from support.replications import format_summary, plot_errors, summarize_replications

import mixdc
from mixdc import datasets
from mixdc.datasets import benchmarks
from mixdc.reporting.grid import run_grid
from mixdc.reporting.notebooks import page as nb

page = nb.Page("09_conditional_distributions", out_dir)
rng = np.random.default_rng(seed)
BLACK, BLUE, ORANGE = (nb.COLORS[name] for name in ("truth", "mixdc", "frequencies"))
# The text reports each example that did not converge.
warnings.simplefilter("ignore", mixdc.ConvergenceWarning)
assert replications > 1, f"replications must be at least 2; got {replications}."


def describe_convergence(fit):
    return "" if fit.converged else " *This fit did not pass the convergence check.*"


def format_interval(estimate, lower, upper, digits=2):
    return f"{estimate:.{digits}f} (90% interval {lower:.{digits}f} to {upper:.{digits}f})"


# %% [markdown]
# ## A conditional is a mixture of regressions
#
# In this notebook $y$ is an outcome and $x$ its covariates. On the latent scale, a posterior draw
# is a mixture of normals with weights $\alpha_k$, means $\mu_k$ and covariances
# $\Sigma_k = \Lambda_k \Lambda_k^\top + \operatorname{diag}\sigma_k^2$. Divide its joint density by
# its marginal:
#
# $$p(y \mid x) = \sum_k w_k(x)\,
#   N\big(y;\ \mu_{k,y} + b_k^\top (x - \mu_{k,x}),\ s_k^2\big),
#   \qquad w_k(x) = \frac{\alpha_k\, p_k(x)}{p(x)}.$$
#
# Each component is a linear regression, with slope $b_k = \Sigma_{k,xx}^{-1} \Sigma_{k,xy}$ and
# residual variance $s_k^2 = \Sigma_{k,yy} - \Sigma_{k,yx} b_k$. The covariates choose among these
# regressions, so the whole shape of $y$ can change with $x$. In the paper's model $\Lambda_k = 0$:
# every slope is zero, and the weights alone carry the dependence.
#
# Here is the formula in NumPy, for one draw of a fit to a known curve.

# %%
x = rng.standard_normal(400)
curve_rows = pd.DataFrame({"x": x, "y": np.sin(1.5 * x) + 0.35 * rng.standard_normal(400)})
curve_fit = mixdc.fit(curve_rows, seed=seed, **run)
mixture, columns = curve_fit.posterior.mixture(0), curve_fit.schema.ordered


def compute_regressions(loadings, x):
    """Return each component's weight, mean and standard deviation given x, as (len(x), m)."""
    x = mixture.to_latent(0, columns[0].warp.forward(x))[:, None]
    x_variance, y_variance = (np.sum(loadings**2, axis=2) + mixture.sd**2).T
    slope = np.sum(loadings[:, 0] * loadings[:, 1], axis=1) / x_variance
    weight = mixture.weight * stats.norm.pdf(x, mixture.mean[:, 0], np.sqrt(x_variance))
    mean = mixture.mean[:, 1] + slope * (x - mixture.mean[:, 0])
    sd = np.sqrt(y_variance - slope**2 * x_variance)
    return weight / weight.sum(axis=1, keepdims=True), mean, sd


def compute_cdf(loadings, x, y):
    weight, mean, sd = compute_regressions(loadings, x)
    threshold = mixture.to_latent(1, columns[1].warp.forward(np.array([y])))
    return np.sum(weight * stats.norm.cdf(threshold, mean, sd), axis=1)


grid = np.linspace(-2.2, 2.2, 89)
expected = curve_fit.cdf({"x": grid, "y": 0.2}, given=["x"], per_draw=True)[0, 0]
assert np.allclose(compute_cdf(mixture.loadings, grid, 0.2), expected, atol=1e-5)
assert not np.allclose(compute_cdf(0 * mixture.loadings, grid, 0.2), expected, atol=1e-3)

# %% tags=["hide-input"]
weight, mean, _ = compute_regressions(mixture.loadings, grid)
lines = columns[1].warp.inverse(mixture.to_base(1, mean.T.ravel())).reshape(mean.T.shape)
curve = curve_fit.predict("y", {"x": grid})
draw_ax, mean_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
for ax, title in ((draw_ax, "One draw's regressions"), (mean_ax, "The posterior's mean of $y$")):
    ax.plot(curve_rows.x, curve_rows.y, ".", color="0.78", markersize=4, zorder=0)
    ax.set(title=title, xlabel="$x$", ylabel="$y$", xlim=(-2.3, 2.3), ylim=(-2, 2))
for line, line_weight in zip(lines, weight.T, strict=True):
    if line_weight.max() > 0.15:
        draw_ax.scatter(grid, line, s=45 * line_weight**1.5 * (line_weight > 0.05), linewidths=0)
mean_ax.fill_between(grid, curve.lower, curve.upper, color=BLUE, alpha=0.3, linewidth=0)
mean_ax.plot(grid, curve.estimate, color=BLUE, label="mixdc, 90% band")
mean_ax.plot(grid, np.sin(1.5 * grid), "--", color=BLACK, label="truth")
mean_ax.legend(loc="upper left")
page.display_figure(
    [draw_ax.figure, mean_ax.figure],
    "local_regressions",
    caption="In the first panel, each colour is one component's regression, drawn thicker where "
    "its weight $w_k(x)$ is larger. The lines are straight on the latent scale. The second panel "
    f"averages over components and draws.{describe_convergence(curve_fit)}",
    alt_text=[
        "Several short, nearly straight lines that each follow one part of a sine-shaped cloud.",
        "A smooth curve with a narrow band, close to the true sine curve.",
    ],
    is_cover=True,
)

# %% [markdown]
# A discrete covariate is an interval of the latent scale, and `mixdc` integrates over it. The
# paper's rate is for the joint distribution, and it passes to conditionals only on average. For a
# truth $p_0$,
#
# $$E_0\, d_{TV}\big(p(\cdot \mid x),\ p_0(\cdot \mid x)\big) \le 2\, d_{TV}(p, p_0),$$
#
# where $E_0$ averages over the true distribution of $x$ (Exercise 1). That promises nothing at one
# value of $x$, so we test the conditionals on data.
#
# ## The distribution of a count

# %% tags=["hide-input"]
train, test, kinds = applied_data.load_doctor_visits(use_extras, seed)
train = train.head(max_row_count)
covariates = [name for name in train if name != "visits"]
source = (
    f"Each row is a person aged 66 or over. Source: {benchmarks.CREDITS['nmes']} A little noise "
    "breaks the ties in `income`."
    if use_extras
    else "**This run uses stand-ins;** set `use_extras` for the tables of the full report. Each "
    "row is from the RAND Health Insurance Experiment, as in statsmodels (public domain)."
)
page.display_markdown(
    f"`visits` counts visits to a doctor, and `chronic` measures chronic illness. {source} We fit "
    f"{len(train):,} rows of {train.shape[1]} columns, and keep {len(test):,} for testing."
)

# %% [markdown]
# Who sees a doctor five times or more? Any value in a query may be an interval, in the outcome or
# in the condition, and columns that the query omits are integrated out.

# %%
fit = mixdc.fit(train, kinds, seed=seed, **run)
ranges = pd.IntervalIndex.from_breaks([0, 1, 2, 4, np.inf], closed="left")
five_or_more = pd.Interval(5.0, np.inf, closed="left")
shares = fit.predict("visits", {"chronic": ranges, "visits": five_or_more}, "probability")

# %% tags=["hide-input"]
groups = test.visits.ge(5).groupby(ranges.get_indexer(test.chronic.astype(float)))
shares = shares.reset_index(drop=True).assign(**{"test share": groups.mean()})
labels = [f"chronic {label}" for label in ("0", "1", "2–3", "4+")]
page.display_table(
    shares.map("{:.2f}".format).assign(**{"test rows": groups.size()}).set_axis(labels),
    "five_visits",
)
page.display_markdown(
    "`lower` and `upper` bound a 90% credible band for the population's share. The share among "
    f"the test rows has sampling error of its own.{describe_convergence(fit)}"
)

# %% [markdown]
# Three standard estimators model $p(y \mid x)$ directly, and spend nothing on the covariates' own
# distribution. **Poisson** and **negative binomial** regressions make the log mean linear in
# indicators of the categorical covariates, and quadratic in the inverse hyperbolic sine of each
# numeric one. The **conditional kernel** is a weighted average of the training rows, with
# bandwidths chosen by leave-one-out likelihood, which can switch off an irrelevant covariate.
#
# We compare their **log scores**: the mean log probability of the count that occurred in a test
# row. For `mixdc`, that is one line.

# %%
with warnings.catch_warnings(action="ignore", category=mixdc.DataWarning):  # Score every row.
    log_scores = {"mixdc": fit.logpdf(test, given=covariates)}

# %% tags=["hide-input"]
features = pd.concat([train, test], ignore_index=True)[covariates]
is_train = features.index < len(train)
numbers = np.arcsinh(features.select_dtypes("number"))
numbers = (numbers - numbers[is_train].mean()) / numbers[is_train].std()
features[list(numbers)] = numbers
design = pd.get_dummies(features, drop_first=True, dtype=float).join(numbers.add_suffix("²") ** 2)
design = sm.add_constant(design)
y_train, y_test = train.visits.to_numpy(), test.visits.to_numpy()
support = np.arange(10 * y_train.max() + y_test.max())

poisson = sm.Poisson(y_train, design[is_train]).fit(disp=False)
negative_binomial = sm.NegativeBinomial(y_train, design[is_train]).fit(disp=False, maxiter=500)
assert poisson.mle_retvals["converged"] and negative_binomial.mle_retvals["converged"]
poisson_mean, binomial_mean = (
    model.predict(design[~is_train]).to_numpy()[:, None] for model in (poisson, negative_binomial)
)
size = 1 / negative_binomial.params["alpha"]
probabilities = {
    "negative binomial": stats.nbinom.pmf(support, size, size / (size + binomial_mean)),
    "kernel": conditional_kernel.predict_count_probabilities(
        features[is_train], y_train, features[~is_train], support
    ),
    "Poisson": stats.poisson.pmf(support, poisson_mean),
}
means = {}
for name, pmf in probabilities.items():
    assert np.allclose(pmf.sum(axis=1), 1, atol=0.01)
    log_scores[name], means[name] = np.log(pmf[np.arange(len(test)), y_test]), pmf @ support
shown_counts = np.arange(13)
with warnings.catch_warnings(action="ignore", category=mixdc.DataWarning):
    means["mixdc"] = fit.predict("visits", test).estimate.to_numpy()
    rows = pd.concat([test.assign(visits=count) for count in shown_counts])
    probabilities["mixdc"] = np.exp(fit.logpdf(rows, given=covariates)).reshape(-1, len(test)).T

scores = pd.DataFrame(log_scores)
lead = scores.rsub(scores.mixdc, axis=0).drop(columns="mixdc")
rmse = np.sqrt(pd.DataFrame(means).sub(y_test, axis=0).pow(2).mean())
comparison = {
    "log score": scores.mean().map("{:.3f}".format),
    "lead of mixdc": lead.mean().map("{:+.3f}".format) + lead.sem().map(" ± {:.3f}".format),
    "RMSE": rmse.map("{:.2f}".format),
}
page.display_table(pd.DataFrame(comparison).loc[list(scores)], "out_of_sample")
verdicts = {"ahead of": lead.mean() > 2 * lead.sem(), "behind": lead.mean() < -2 * lead.sem()}
verdicts["level with"] = ~(verdicts["ahead of"] | verdicts["behind"])
score_verdict = ", and ".join(
    f"{verdict} " + nb.format_list(f"the {name}" for name in lead.columns[holds])
    for verdict, holds in verdicts.items()
    if holds.any()
)
page.display_markdown(
    "Higher scores are better, and ± is one standard error over the test rows. With a margin of "
    f"two standard errors, `mixdc` is {score_verdict}. RMSE is the root mean squared error of the "
    f"predicted mean, and *{rmse.idxmin()}* has the least."
)

# %% tags=["hide-input"]
colors = {
    "mixdc": BLUE,
    "negative binomial": nb.COLORS["other"],
    "kernel": nb.COLORS["kernel"],
    "Poisson": "#777777",
}
axes = [plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2)]
for ax, answer in zip(axes, ["no", "yes"], strict=True):
    mask = test.insurance.eq(answer).to_numpy()
    observed = np.mean(y_test[mask, None] == shown_counts, axis=0)
    ax.bar(shown_counts, observed, color=ORANGE, alpha=0.45, label="test rows")
    for name, color in colors.items():
        style = {"lw": 2.2, "zorder": 3} if name == "mixdc" else {"lw": 1.3, "ls": "--"}
        average = probabilities[name][mask][:, shown_counts].mean(axis=0)
        ax.plot(shown_counts, average, color=color, label=name, **style)
    ax.set(title=f"insurance: {answer} ({mask.sum():,} rows)", xticks=shown_counts[::2])
    ax.set(xlabel="visits", ylabel="probability")
axes[1].set_ylim(axes[0].get_ylim())
axes[1].legend()
page.display_figure(
    [ax.figure for ax in axes],
    "predicted_counts",
    caption="Each method's predicted distribution, averaged over the test rows. Of these, "
    f"{np.mean(y_test == 0):.0%} have no visits, against a predicted "
    + nb.format_list(f"{probabilities[name][:, 0].mean():.0%} by *{name}*" for name in colors)
    + ". Poisson ties the variance to the mean, and the negative binomial frees it by one "
    "parameter. The other two leave the shape to the data.",
    alt_text=[
        f"Bars of observed visit counts for {group} people, with four predicted curves. The "
        "Poisson curve has far too few zeros."
        for group in ("uninsured", "insured")
    ],
)

# %% [markdown]
# ## Functions of conditionals
#
# With `per_draw=True`, every posterior draw gives its own answer, so any function of the answers
# has a posterior too. Does the spread of wages grow with education? The 90-10 gap is the difference
# between two conditional quantiles.

# %% tags=["hide-input"]
election = datasets.load("anes96")
if use_extras:
    wages = benchmarks.load("cps1988", seed).train[["wage", "education"]].head(max_row_count)
    schooling = [8, 12, 14, 16, 18]
    source = f"`wage` is in dollars a week. Source: {benchmarks.CREDITS['cps1988']}"
else:
    wages = pd.DataFrame(
        {"wage": election.income_bracket, "education": 8 + 2 * election.education.cat.codes}
    )
    schooling = [10, 12, 14, 16, 18]
    source = f"The stand-in for `wage` is an income bracket. Source: {datasets.CREDITS['anes96']}"

# %%
wage_fit = mixdc.fit(wages, seed=seed, **run)
high, low = (
    wage_fit.predict("wage", {"education": schooling}, quantile, per_draw=True)
    for quantile in (0.9, 0.1)
)
gap = (high - low).reshape(-1, len(schooling))

# %% tags=["hide-input"]
observed = wages.groupby("education").wage.quantile([0.1, 0.9]).unstack().loc[schooling]
quantile_ax, gap_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
for ax, draws, points in [
    (quantile_ax, high, observed[0.9]),
    (quantile_ax, low, observed[0.1]),
    (gap_ax, gap, observed[0.9] - observed[0.1]),
]:
    draws = draws.reshape(gap.shape)
    ax.fill_between(schooling, *np.quantile(draws, [0.05, 0.95], axis=0), fc=BLUE, alpha=0.25)
    ax.plot(schooling, draws.mean(axis=0), color=BLUE, label="mixdc, 90% band")
    ax.plot(schooling, points, "o", color=ORANGE, label="sample")
    ax.set(xlabel="years of education", xticks=schooling)
quantile_ax.set(ylabel="0.1 and 0.9 quantiles of wage", ylim=(0, None))
gap_ax.set(ylabel="90-10 gap", ylim=(0, None))
gap_ax.legend(loc="lower right")
change = gap[:, -1] - gap[:, 1]
page.display_figure(
    [quantile_ax.figure, gap_ax.figure],
    "wage_gap",
    caption=f"From {schooling[1]} to {schooling[-1]} years of education, the gap changes by "
    f"{format_interval(change.mean(), *np.quantile(change, [0.05, 0.95]), digits=0)}, in a fit to "
    f"{len(wages):,} rows. {source}{describe_convergence(wage_fit)}",
    alt_text=[
        "The upper and lower deciles of wage against education, with bands and sample values.",
        "The difference of the two deciles against education, with its band.",
    ],
)

# %% [markdown]
# A two-step structural estimator starts from **conditional choice probabilities**, one for each
# state. Such data often come as cells with counts, which `weights` accepts. Here the choice is a
# vote in the 1996 American National Election Studies, and the state is party and ideology.

# %%
cells = election.value_counts(["party", "own_ideology", "vote"]).reset_index()
choice_fit = mixdc.fit(cells, weights="count", seed=seed, **run)
states = pd.MultiIndex.from_product([election.party.cat.categories, range(1, 8)])
rows = states.to_frame(name=["party", "own_ideology"]).assign(vote="Dole")
choice_probability = choice_fit.predict("vote", rows, "probability", per_draw=True)

# %% tags=["hide-input"]
by_state = election.vote.eq("Dole").groupby([election.party.astype(str), election.own_ideology])
frequencies = by_state.mean().reindex(states)
panels = {"Sample share": frequencies, "Posterior mean": choice_probability.mean(axis=(0, 1))}
axes = [plt.subplots(figsize=(4, 2.8))[1] for _ in panels]
for ax, (title, values) in zip(axes, panels.items(), strict=True):
    image = ax.pcolormesh(
        range(1, 8), range(7), np.reshape(values, (7, 7)), cmap="RdBu_r", vmin=0, vmax=1
    )
    ax.set(title=title, xlabel="liberal to conservative", xticks=range(1, 8))
    ax.set_yticks(range(7), election.party.cat.categories, fontsize=8)
    ax.patch.set(hatch="////", edgecolor="#bbbbbb")
    ax.figure.colorbar(image, ax=ax)
page.display_figure(
    [ax.figure for ax in axes],
    "choice_probabilities",
    caption=f"The probability of voting for Dole. Of the {len(states)} states, "
    f"{frequencies.isna().sum()} have no rows (hatched), and {frequencies.isin([0, 1]).sum()} have "
    "a sample share of 0 or 1, whose log odds are infinite. Every draw is a complete table, so "
    "running the second step on each carries the first step's uncertainty through."
    + describe_convergence(choice_fit),
    alt_text=[
        "A patchy grid of vote shares by party and ideology, with empty cells.",
        "The fitted grid, which rises smoothly from liberal Democrats to conservative Republicans.",
    ],
)

# %% [markdown]
# ## An average effect needs a correction
#
# Let $t$ be a binary treatment, and $m(t, x) = E[y \mid t, x]$. The average effect is
#
# $$\theta = E\big[m(1, x) - m(0, x)\big].$$
#
# It is causal if $x$ holds every confounder and $t$ affects none of $x$. The obvious estimate is
# the **plug-in**: average the fitted difference over the rows, draw by draw. We try it on nine
# confounders that raise both $t$ and $y$, where the true effect is zero.

# %%
table = simulate_null_effect(rng, 2 * study_row_count)
null_fit = mixdc.fit(table, seed=seed, **run)
confounders = table.drop(columns=["t", "y"])
m0, m1 = (null_fit.predict("y", confounders.assign(t=t), per_draw=True) for t in (0, 1))
plug_in = (m1 - m0).mean(axis=2)

# %% tags=["hide-input"]
page.display_markdown(
    f"In {len(table):,} rows, the raw difference of means is "
    f"{table.groupby('t').y.mean().diff().iloc[-1]:.2f}, and the plug-in estimate is "
    f"{format_interval(plug_in.mean(), *np.quantile(plug_in, [0.05, 0.95]))}."
    + describe_convergence(null_fit)
)

# %% [markdown]
# The prior shrinks each confounder's slope a little, and $t$ takes the credit for what is left.
# Averaging over rows cancels noise but not this bias, and the credible band knows nothing of it.
#
# The bias can be estimated, because the same fit gives the **propensity**
# $\pi(x) = P(t = 1 \mid x)$. Define
#
# $$a(t, x) = \frac{t}{\pi(x)} - \frac{1 - t}{1 - \pi(x)}.$$
#
# For any function $g$, $E[a\,g] = E[g(1, x) - g(0, x)]$, so $a$ is the *Riesz representer* of the
# effect. Take $g = m - \hat m$: the plug-in's error is $-E[a\,(y - \hat m)]$, which is an average
# of residuals. Removing it gives the **one-step** estimator, also called augmented inverse
# propensity weighting (AIPW):
#
# $$\hat\theta = \frac1n \sum_i \Big[\hat m(1, x_i) - \hat m(0, x_i)
#   + \hat a(t_i, x_i)\,\big(y_i - \hat m(t_i, x_i)\big)\Big].$$
#
# Its bias is $E[(\hat a - a)(m - \hat m)]$, a product of two errors, and the spread of the terms
# gives its standard error.

# %%
m0, m1 = m0.mean(axis=(0, 1)), m1.mean(axis=(0, 1))
propensity = np.exp(null_fit.logpdf(confounders.assign(t=1), given=confounders.columns))
representer = table.t / propensity - (1 - table.t) / (1 - propensity)
terms = m1 - m0 + representer * (table.y - np.where(table.t, m1, m0))

effect = null_fit.average_effect("y", "t", table).iloc[0]
assert abs(effect.estimate - terms.mean()) < 1.5 * terms.sem()

# %% tags=["hide-input"]
page.display_markdown(
    f"The formula gives {terms.mean():.2f}, with a standard error of {terms.sem():.2f}, and "
    f"`average_effect` gives {format_interval(*effect)}."
)

# %% [markdown]
# They differ because `average_effect` adds two refinements, which matter when both $\hat m$ and
# $\hat a$ are shrunk. It evaluates them for each row under the posterior that leaves that row out,
# by reweighting the draws, which replaces cross-fitting. And it adjusts $\hat a$ so that the
# representer's identity holds in the sample for every linear $g$. For a continuous treatment,
# $\theta$ is the average derivative and $a = -\partial_t \log p(t \mid x)$ (Exercise 2).
#
# ### Do the intervals cover?
#
# We repeat the experiment on four designs: the one above; a *heterogeneous* effect with a nonlinear
# outcome and propensity; a *continuous* treatment; and *three levels* with a binary outcome. The
# comparisons are least squares with linear controls, and five-fold cross-fitted AIPW with LightGBM.

# %% tags=["hide-input"]
settings = {"row_count": study_row_count, "run": study_run, "with_aipw": use_extras}
study_cells = [
    {"design": design, "seed": 1000 * seed + replication, **settings}
    for design in effect_study.DESIGNS
    for replication in range(replications)
]
# Overlap warnings in single samples are expected. Every sample is counted.
with warnings.catch_warnings(action="ignore", category=mixdc.DataWarning):
    results = run_grid(effect_study.run_effect_replication, study_cells, n_jobs, scheduler)

# %% tags=["hide-input"]
page.display_figure(
    [plot_errors(results, design, design=design) for design in effect_study.DESIGNS],
    "effect_errors",
    caption=f"Errors in {replications} samples of {study_row_count} rows. A black bar marks the "
    "mean, which is the bias. Each sample of the last design has two effects."
    + (f" To save time, these fits use `{study_run}` and not the defaults." if study_run else ""),
    alt_text=[
        f"Each method's errors in the design '{design}'. The table below summarizes them."
        for design in effect_study.DESIGNS
    ],
)
summary = summarize_replications(results, ["design", "method"])
page.display_table(format_summary(summary), "effect_study")
corrected, uncorrected = (summary.xs(name, level=1) for name in ("average_effect", "plug-in"))
coverage_range = f"{corrected.coverage.min():.0%} to {corrected.coverage.max():.0%}"
max_bias, max_plug_in_bias = ((x.bias / x.SD).abs().max() for x in (corrected, uncorrected))
best_methods = summary.RMSE.drop("plug-in", level=1).unstack().dropna(thresh=2).idxmin(axis=1)
page.display_markdown(
    "SD is the standard deviation of the estimates, and *width* and *coverage* are those of the "
    f"90% intervals. The plug-in's bias reaches {max_plug_in_bias:.1f} SD. After the correction it "
    f"is at most {max_bias:.2f} SD, and the intervals cover in {coverage_range} of the samples. "
    f"With {replications} samples, these figures have standard errors of {replications**-0.5:.2f} "
    f"SD and {100 * np.sqrt(0.09 / replications):.0f} points. Among the methods with intervals, "
    "the lowest RMSE belongs to "
    + nb.format_list(f"`{method}` for *{design}*" for design, method in best_methods.items())
    + ". The null design is linear, so least squares is the correct model there."
)

# %% [markdown]
# ### Two real effects
#
# **NHEFS** followed American smokers from 1971 to 1982 (Hernán and Robins). The effect is that of
# quitting on weight gain in kilograms, given nine covariates. **wagepan** follows young men for
# eight years each (Vella and Verbeek, 1998). The effect is that of union membership on the log
# wage, given five covariates. One man's rows are dependent, so we pass `clusters`.

# %% tags=["hide-input"]
if use_extras:
    names = list(effect_study.REAL_EFFECTS)
    real_cells = [{"name": name, "seed": seed} for name in names]
    real = pd.concat(run_grid(effect_study.compare_real_effect, real_cells), keys=names)
    page.display_table(real.map("{:.3f}".format, na_action="ignore"), "real_effects")
    widths, smokers = (real.upper - real.lower)["wagepan"], real.loc["NHEFS"]
    standard_error = (smokers.upper - smokers.lower)["AIPW"] / (2 * stats.norm.ppf(0.95))
    distance = (smokers.estimate - smokers.estimate["AIPW"]).abs() / standard_error
    page.display_markdown(
        f"In NHEFS, `average_effect` is {distance['average_effect']:.2f} standard errors from "
        f"AIPW, and the plug-in is {distance['plug-in']:.2f} away. In wagepan, the interval is "
        f"{widths['average_effect'] / widths['AIPW']:.2f} times as wide as AIPW's cluster-robust "
        f"one, and {widths['average_effect'] / widths['OLS']:.2f} times that of least squares. "
        "Ignoring the clusters would narrow the last by a factor of "
        f"{widths['OLS'] / widths['OLS without clusters']:.1f}."
    )
else:
    page.display_markdown("*Not run: these tables need `use_extras`.*")

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
page.display_markdown(
    "For describing a conditional distribution, yes. One fit gave probabilities, quantiles and "
    "choice probabilities with no functional form or bandwidth to choose, and on held-out doctor "
    f"visits it was {score_verdict}.\n\n"
    "For an average effect, only with the correction. The joint fit supplies both the regression "
    f"and the propensity, and `average_effect` turns them into 90% intervals that covered in "
    f"{coverage_range} of our samples. [Notebook 11](11_complete_analysis.ipynb) applies it to a "
    "survey with weights and missing values."
)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Prove the bound on the average distance between conditionals.
#
# <details><summary>Solution</summary>
#
# Write $p_0(x)\,[p(y \mid x) - p_0(y \mid x)] = [p(y, x) - p_0(y, x)] + p(y \mid x)\,[p_0(x) -
# p(x)]$. Take absolute values, and integrate over $y$ and $x$. The first term gives
# $d_{TV}(p, p_0)$. The second gives the distance between the marginals of $x$, which is no larger.
#
# </details>
#
# **Exercise 2.** Derive the representer of the average derivative
# $\theta = E[\partial_t m(t, x)]$. What is it if $t$ given $x$ is normal with a constant variance?
#
# <details><summary>Solution</summary>
#
# If $p(t \mid x)$ vanishes at both ends, integration by parts gives
# $\int \partial_t g\; p\,dt = -\int g\,(\partial_t \log p)\,p\,dt$, so
# $a = -\partial_t \log p(t \mid x)$. In the normal case $a = (t - E[t \mid x])/s^2$, and the
# correction is a regression of the outcome's residual on the treatment's residual.
# `average_effect` uses a difference quotient, whose representer also exists for counts and for
# densities that do not vanish at the ends.
#
# </details>
#
# **Exercise 3.** In the null design, replace $\hat m$ by zero and keep the fitted propensity. Then
# keep $\hat m$, and replace the propensity by a constant. Why is each estimate worse than the one
# that uses both?

# %% tags=["hide-input"]
constant_representer = (table.t - table.t.mean()) / table.t.var(ddof=0)
residual = table.y - np.where(table.t, m1, m0)
page.display_solution(
    f"The estimates are {np.mean(representer * table.y):.2f} and "
    f"{np.mean(m1 - m0 + constant_representer * residual):.2f}, against {terms.mean():.2f} with "
    r"both and a truth of 0. The bias is $E[(\hat a - a)(m - \hat m)]$. It vanishes if either "
    "function is exact, but here both are shrunk. Discarding one makes its error large, which "
    "leaves a bias of first order in the other's error."
)

# %% [markdown]
# ## Limits
#
# - A credible band of `predict` leaves out the bias of smoothing.
#   [Notebook 08](08_beyond_the_paper.ipynb) measures how often the bands cover.
# - The count comparison is one split of one table, which was among those that guided the design of
#   the default model. It omits hurdle and finite-mixture regressions.
# - The two refinements of `average_effect` were chosen on other samples of the first two designs.
#   The paper's theorem covers neither them nor the default model.
# - No data can show that the covariates hold every confounder. Read the real effects as adjusted
#   differences.
#
# ## References
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342.
# - Norets, A. and Pelenis, J. (2012). Bayesian modeling of joint and conditional distributions.
#   *Journal of Econometrics* 168, 332–346.
# - Yiu, Fong, Holmes and Rousseau, [arXiv:2306.06059](https://arxiv.org/abs/2306.06059), and
#   Breunig, Liu and Yu (2025), *Econometrica* 93(2). Corrections of a nonparametric posterior by
#   the influence function.
# - Hernán and Robins, *Causal Inference*. The NHEFS table is from the R package causaldata.
# - Vella, F. and Verbeek, M. (1998). Whose wages do unions raise? *Journal of Applied Econometrics*
#   13, 163–183. The wagepan table is from the R package wooldridge.

# %% [markdown]
# Previous: [08 Beyond the paper](08_beyond_the_paper.ipynb) ·
# Next: [10 Benchmarks](10_benchmarks.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
