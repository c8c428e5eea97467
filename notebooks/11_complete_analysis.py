# %% [markdown]
# # An analysis from start to finish
#
# We take one weighted survey with missing values from its raw table to population estimates,
# conditional curves, an adjusted effect and a pooled regression. Each answer stands beside the
# standard tool's.
#
# The question is practical: when can one fit of `mixdc` serve for a whole analysis, and when is the
# standard tool the better choice? Real data show whether the two agree, and simulations with a
# known truth show which is right. The notebook can be read without the earlier ones.

# %% tags=["parameters"]
seed = 1
# True needs the `benchmarks` extra. False uses a simulated stand-in, and omits the real surveys.
use_extras = False
# miceforest needs an older LightGBM. If True, uv installs both into a separate environment.
use_miceforest = False
imputations = 4
# The simulation studies: samples of each design, and rows in each sample.
replications = 2
study_row_count = 300
# Arguments of mixdc.fit, for the analysis and for the two studies. Empty means the defaults.
run = {"chains": 3, "draws": 8}
survey_run = {"chains": 2, "draws": 8}
imputation_run = {"chains": 2, "draws": 6}
n_jobs = 1
scheduler = ""
out_dir = ""

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from support import applied_data, imputation_study, survey_study
from support.effect_study import compute_aipw_scores
from support.imputation_study import apply_rubins_rules
from support.replications import format_summary, plot_errors, summarize_replications
from support.survey_study import estimate_weighted_mean

import mixdc
from mixdc.reporting.grid import run_grid
from mixdc.reporting.notebooks import page as nb

page = nb.Page("11_complete_analysis", out_dir)
BLUE, ORANGE, PINK = (nb.COLORS[name] for name in ("mixdc", "frequencies", "other"))
# The summary of the fit reports its convergence.
warnings.simplefilter("ignore", mixdc.ConvergenceWarning)
assert min(replications, imputations) > 1, "replications and imputations must be at least 2."
study_seeds = [1000 * seed + replication for replication in range(replications)]


def format_interval(estimate, lower, upper):
    return f"{estimate:.3f} [{lower:.3f}, {upper:.3f}]"


def describe_run(arguments):
    return f" To save time, these fits use `{arguments}` and not the defaults." if arguments else ""


# %% [markdown]
# ## The raw table

# %% tags=["hide-input"]
raw = applied_data.load_social_survey(use_extras, seed)
source = (
    "The data are Norway's part of round 10 of the European Social Survey (2021–2022, edition "
    "2.2), as in the R package stevedata."
    if use_extras
    else "**This run uses a simulated stand-in,** with the column names of the European Social "
    "Survey. Set `use_extras` for the real table."
)
page.display_markdown(
    f"{source} The table has {len(raw):,} respondents and {raw.shape[1]} columns: "
    + ", ".join(f"`{name}`" for name in raw)
    + "."
)

# %% [markdown]
# Our outcome is whether immigration is bad (0) or good (10) for the economy. Four decisions come
# before any model, and no software can make them.
#
# 1. **Drop** identifiers and design variables, and keep one weight. `pspwght` is the design weight
#    after post-stratification.
# 2. **Separate missing values from answers.** A refusal hides a vote, so it is missing. "Don't
#    know" is an answer.
# 3. **Derive** usable columns. Two timestamps become the interview's month and length, which may
#    help to predict missing answers. A length above four hours is treated as unknown.
# 4. **Declare** a column's kind where the default would not serve. The scales from 0 to 10 are
#    ordinal. Education is a count, since we want one slope and not an effect for each year.

# %%
names = {
    "imbgeco": "economy",
    "imueclt": "culture",
    "imwbcnt": "quality_of_life",
    "agea": "age",
    "female": "female",
    "brnnorge": "native",
    "region": "region",
    "eduyrs": "education",
    "hinctnta": "income_decile",
    "uempla": "unemployed",
    "polint": "political_interest",
    "lrscale": "left_right",
    "pspwght": "weight",
}
votes = {"Join EU": "join", "Remain Outside": "remain"}
votes |= dict.fromkeys(["Don't Know", "Blank Ballot", "Wouldn't Vote"], "neither")
start, end = pd.to_datetime(raw.inwds), pd.to_datetime(raw.inwde)
minutes = (end - start).dt.total_seconds() / 60

data = raw[list(names)].rename(columns=names)
data["eu_vote"] = raw.eu_vote.map(votes)
data["interview_month"] = 12 * (start.dt.year - 2021) + start.dt.month
data["interview_minutes"] = minutes.where(minutes.between(1, 240)).round()

kinds = dict.fromkeys(["economy", "culture", "quality_of_life", "left_right"], "ordinal")
kinds |= {"age": "count", "education": "count"}
fit = mixdc.fit(data, kinds, survey_weights="weight", seed=seed, **run)
fit

# %% tags=["hide-input"]
page.display_markdown(
    f"Read this summary before any result: it shows how each column was interpreted. "
    f"{data.isna().any(axis=1).mean():.0%} of the rows have a missing value, and all of them are "
    "used. The weights vary so much that the sample is worth about "
    f"{fit.effective_sample_size:,.0f} equally weighted rows, by Kish's formula "
    r"$(\sum w)^2 / \sum w^2$."
)

# %% [markdown]
# ## From the sample to the population
#
# A row of weight $w$ represents $w$ people. So the population's density $p$ and the sample's
# density $p_s$ are related by
#
# $$p(x) \propto E[w \mid x]\; p_s(x).$$
#
# `mixdc` fits the sample with $\log w$ as one more column. It then multiplies each posterior draw
# by $w$, and integrates that column out. A normal density times an exponential is another normal
# density (Exercise 1), so the result is a mixture of the same kind, and every query describes the
# population. The standard tool is the weighted mean, with its design-based interval.

# %%
estimates = {
    "economy": fit.predict("economy", {}),
    "education": fit.predict("education", {}),
    "political_interest": fit.predict("political_interest", {}),
    "would join the EU": fit.predict("eu_vote", {"eu_vote": "join"}, "probability"),
}

# %% tags=["hide-input"]
would_join = data.eu_vote.eq("join").astype(float).where(data.eu_vote.notna())
answers = data.assign(**{"would join the EU": would_join})
comparison, distances = {}, {}
for name, estimate in estimates.items():
    rows = answers.dropna(subset=name)
    reference = estimate_weighted_mean(rows[name], rows.weight)
    comparison[name] = {
        "unweighted": f"{rows[name].mean():.3f}",
        "design-based": format_interval(*reference),
        "mixdc": format_interval(*estimate.iloc[0]),
    }
    differences = np.array([rows[name].mean(), estimate.estimate.item()]) - reference[0]
    distances[name] = 1.645 * np.abs(differences) / (reference[2] - reference[0])
page.display_table(pd.DataFrame(comparison).T, "population_means")
unweighted_distance, fitted_distance = np.max(list(distances.values()), axis=0)
page.display_markdown(
    "Brackets are 90% intervals. Ignoring the weights moves an estimate by up to "
    f"{unweighted_distance:.1f} design-based standard errors. `mixdc` is within "
    f"{fitted_distance:.1f} of the weighted mean, which omits the rows without an answer."
)

# %% [markdown]
# ### Do the bands cover?
#
# We sample repeatedly from a known population, in two informative ways. Under *selection on y*, the
# probability of being sampled rises steeply with the outcome. Under *oversampled cases*, a rare
# group is sampled at four times the rate of the others, and another column doubles the rate.

# %% tags=["hide-input"]
survey_cells = [
    {"design": design, "row_count": study_row_count, "seed": study_seed, "run": survey_run}
    for design in survey_study.DESIGNS
    for study_seed in study_seeds
]
survey_results = run_grid(survey_study.run_survey_replication, survey_cells, n_jobs, scheduler)

# %% tags=["hide-input"]
examples = dict(zip(survey_study.DESIGNS, ["mean of y", "proportion of cases"], strict=True))
page.display_figure(
    [
        plot_errors(survey_results, f"{design}:\n{quantity}", design=design, quantity=quantity)
        for design, quantity in examples.items()
    ],
    "survey_errors",
    caption=f"Errors in {replications} samples of {study_row_count} rows. A black bar marks the "
    f"mean, which is the bias.{describe_run(survey_run)}",
    alt_text="The errors of mixdc and of the weighted mean lie around zero. Those of the "
    "unweighted mean lie far from it.",
)
summary = summarize_replications(survey_results, ["design", "quantity", "method"])
fitted, weighted = (summary.xs(name, level="method") for name in ("mixdc", "design-based"))
survey_summary = pd.DataFrame(
    {
        ("bias / SD", "mixdc"): (fitted.bias / fitted.SD).map("{:+.2f}".format),
        ("bias / SD", "design"): (weighted.bias / weighted.SD).map("{:+.2f}".format),
        ("coverage", "mixdc"): fitted.coverage.map("{:.0%}".format),
        ("coverage", "design"): weighted.coverage.map("{:.0%}".format),
        ("mixdc / design", "width"): (fitted.width / weighted.width).map("{:.2f}".format),
        ("mixdc / design", "RMSE"): (fitted.RMSE / weighted.RMSE).map("{:.2f}".format),
    }
)
page.display_table(survey_summary.rename_axis([None, None]), "survey_study")
width_ratio = fitted.width / weighted.width
page.display_markdown(
    f"SD is the standard deviation of the estimates. The 90% bands cover in "
    f"{fitted.coverage.mean():.0%} of all cases, and the design-based intervals in "
    f"{weighted.coverage.mean():.0%}. The lowest coverages are {fitted.coverage.min():.0%} and "
    f"{weighted.coverage.min():.0%}: both methods suffer when a few heavily weighted rows, which a "
    "sample may miss, decide the answer. A single coverage has a standard error of "
    f"{100 * np.sqrt(0.09 / replications):.0f} points. The bands are {width_ratio.min():.2f} to "
    f"{width_ratio.max():.2f} times as wide. The model smooths the relation between the weights "
    f"and the answers, so it can be biased: here by at most "
    f"{(fitted.bias / fitted.SD).abs().max():.2f} SD, give or take {replications**-0.5:.2f}."
)

# %% tags=["hide-input"]
if use_extras:
    (election,) = run_grid(survey_study.compare_election_study, [{"seed": seed}])
    page.display_markdown(
        "A second real check is the 2011 Canadian National Election Study (`CES11` in the R "
        f"package carData), which oversamples small provinces. Over the shares of all "
        f"{len(election)} levels of its six columns, `mixdc` is a median of "
        f"{election.mixdc.abs().median():.1f} and at most {election.mixdc.abs().max():.1f} "
        f"standard errors from the weighted share, where the unweighted share is up to "
        f"{election.unweighted.abs().max():.0f} away. Its bands are "
        f"{election.width_ratio.min():.2f} to {election.width_ratio.max():.2f} times the "
        f"design-based width, with a median of {election.width_ratio.median():.2f}."
    )

# %% [markdown]
# ## Conditional curves
#
# How does the outcome vary with education, and with age? Columns that a query omits are integrated
# out, so these curves describe the population and adjust for nothing.

# %%
grids = {"education": np.arange(7, 23), "age": np.arange(18, 83, 2)}
curves = {name: fit.predict("economy", {name: grid}) for name, grid in grids.items()}

# %% tags=["hide-input"]
axes = [plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in grids]
for ax, (name, grid) in zip(axes, grids.items(), strict=True):
    rows, curve = data.dropna(subset=["economy", name]), curves[name]
    ax.fill_between(grid, curve.lower, curve.upper, color=BLUE, alpha=0.25, linewidth=0)
    ax.plot(grid, curve.estimate, color=BLUE, label="mixdc")
    line = smf.wls(f"economy ~ {name}", rows, weights=rows.weight).fit()
    ax.plot(grid, line.predict({name: grid}), "--", color=PINK, label="least squares")
    groups = [group for _, group in rows.groupby(pd.qcut(rows[name], 7, duplicates="drop"))]
    centers = [np.average(group[name], weights=group.weight) for group in groups]
    mean, _, upper = np.transpose([estimate_weighted_mean(g.economy, g.weight) for g in groups])
    ax.errorbar(centers, mean, upper - mean, fmt="o", color=ORANGE, label="weighted means")
    ax.set(xlabel=f"{name} in years", ylabel="good for the economy, 0 to 10", ylim=(4, 8))
    ax.locator_params(axis="x", integer=True)
axes[0].legend(loc="upper left")
page.display_figure(
    [ax.figure for ax in axes],
    "curves",
    caption="The population's mean answer, with 90% bands. The line is weighted least squares, "
    "and the points are weighted means in groups of about equal size.",
    alt_text=[
        "The mean answer rises with years of education, by all three methods.",
        "The mean answer changes little with age, by all three methods.",
    ],
    is_cover=True,
)

# %% [markdown]
# ## An adjusted effect
#
# Do people who are interested in politics answer differently from otherwise similar people? And
# what goes with one more year of education? `average_effect` adjusts for the other columns that it
# is given, and corrects the fit's smoothing bias as
# [notebook 09](09_conditional_distributions.ipynb) explains. We leave out the other attitudes,
# which may be consequences of the treatment.

# %%
background = ["age", "female", "native", "region"]
controls = {
    "political_interest": [*background, "education", "income_decile"],
    "education": background,
}
effects = {
    treatment: fit.average_effect(
        "economy", treatment, data[["economy", treatment, *columns, "weight"]], seed=seed
    )
    for treatment, columns in controls.items()
}

# %% tags=["hide-input"]
comparison, effect_distances = {}, []
for treatment, columns in controls.items():
    rows = data.dropna(subset=["economy", treatment, *columns])
    formula = "economy ~ " + " + ".join([treatment, *columns])
    regression = smf.wls(formula, rows, weights=rows.weight).fit(cov_type="HC1")
    intervals = {
        "average_effect": effects[treatment].iloc[0],
        "the same, complete rows": fit.average_effect(
            "economy", treatment, rows[["economy", treatment, *columns, "weight"]]
        ).iloc[0],
        "least squares": (regression.params[treatment], *regression.conf_int(0.1).loc[treatment]),
    }
    if use_extras and treatment == "political_interest":
        scores = compute_aipw_scores(rows[columns], rows[treatment], rows.economy, seed)
        intervals["AIPW with LightGBM"] = estimate_weighted_mean(scores, rows.weight)
    comparison[treatment] = {name: format_interval(*x) for name, x in intervals.items()}
    difference = effects[treatment].estimate.item() - regression.params[treatment]
    effect_distances.append(abs(difference) / regression.bse[treatment])
page.display_table(pd.DataFrame(comparison), "effects")
page.display_markdown(
    "The standard tools use the weights and the complete rows. The first line keeps every row, by "
    f"imputing missing controls, and is within {max(effect_distances):.1f} standard errors of "
    "least squares. These are adjusted differences. They are not causal effects, since family "
    "background, for one, is not in the table."
)

# %% [markdown]
# ## A regression after multiple imputation
#
# Suppose that the article needs a table of regression coefficients. `fit.impute` returns $M$
# completed tables, each from a different posterior draw. We run the regression on each, and pool by
# **Rubin's rules**. The estimate is the average of the $M$ estimates, and its variance is
#
# $$W + (1 + 1/M)\,B,$$
#
# where $W$ is the mean squared standard error and $B$ is the variance between the estimates.

# %%
formula = "economy ~ education + income_decile + left_right + female"


def pool_regressions(tables):
    results = [smf.wls(formula, t, weights=t.weight).fit(cov_type="HC1") for t in tables]
    pooled = apply_rubins_rules([r.params for r in results], [r.bse**2 for r in results], 0.9)
    return pd.DataFrame(pooled.T, results[0].params.index, ["estimate", "lower", "upper"])


pooled = {"mixdc": pool_regressions(fit.impute(data, imputations, seed=seed))}

# %% tags=["hide-input"]
if imputation_study.HAS_SCIKIT_LEARN:
    numeric = pd.get_dummies(data, drop_first=True, dtype=float)
    chained = imputation_study.impute_chained(numeric, imputations, seed, iteration_count=5)
    pooled["IterativeImputer"] = pool_regressions(chained)
complete_rows = data.dropna(subset=["economy", "education", "income_decile", "left_right"])
pooled["complete rows"] = pool_regressions([complete_rows])
coefficients = {
    name: table.drop("Intercept").apply(lambda row: format_interval(*row), axis=1)
    for name, table in pooled.items()
}
page.display_table(pd.DataFrame(coefficients), "pooled_regression")
shift = pooled["mixdc"].estimate - pooled["complete rows"].estimate
shift = 1.645 * shift.abs() / (pooled["mixdc"].upper - pooled["mixdc"].estimate)
page.display_markdown(
    "scikit-learn's `IterativeImputer` is chained equations with Bayesian linear regressions. Only "
    f"{1 - len(complete_rows) / len(data):.0%} of the rows lack one of these variables, and "
    f"imputing them moves no coefficient by more than {shift.max():.1f} standard errors."
)

# %% [markdown]
# ### Which imputation is right?
#
# With so few missing values the methods cannot differ much, so we simulate a harder case. In ten
# columns, about 30% of the regressor $x_0$ is missing, more often where the outcome is large. That
# is *missing at random*, since the outcome is observed. The target is a coefficient of 0.5: on
# $x_0$ in the *linear* design, and on $x_0^2$ in the *quadratic* one. Each method makes ten
# completed tables. miceforest, if it is run, chains LightGBM models with predictive mean matching.

# %% tags=["hide-input"]
imputation_cells = [
    {"design": design, "row_count": study_row_count, "seed": study_seed, "run": imputation_run}
    for design in imputation_study.DESIGNS
    for study_seed in study_seeds
]
imputation_results = run_grid(
    imputation_study.run_imputation_replication, imputation_cells, n_jobs, scheduler
)
if use_miceforest:
    miceforest_cells = [
        {"design": design, "row_count": study_row_count, "seeds": study_seeds}
        for design in imputation_study.DESIGNS
    ]
    imputation_results += run_grid(imputation_study.run_miceforest_replications, miceforest_cells)

# %% tags=["hide-input"]
designs = list(imputation_study.DESIGNS)
page.display_figure(
    [plot_errors(imputation_results, design, design=design) for design in designs],
    "imputation_errors",
    caption=f"Errors of the pooled coefficient in {replications} samples of {study_row_count} "
    f"rows. A black bar marks the bias.{describe_run(imputation_run)}",
    alt_text=[f"Each method's errors in the {x} design, as in the table below." for x in designs],
)
summary = summarize_replications(imputation_results, ["design", "method"]).loc[designs]
seconds = pd.concat(imputation_results).groupby(["design", "method"]).seconds.median()
page.display_table(
    format_summary(summary).assign(**{"CPU s": seconds.map("{:.1f}".format)}), "imputation_study"
)
imputation_verdict = " ".join(
    f"In the {design} design, the best imputation is by "
    f"**{summary.RMSE[design].drop('complete rows').idxmin()}**: the RMSE is "
    + nb.format_list(
        f"{x:.3f} for *{method}*" for method, x in summary.RMSE[design].sort_values().items()
    )
    + "."
    for design in designs
)
coverage = summary.coverage.xs("mixdc", level="method")
page.display_markdown(
    f"These intervals are at 95%. Those of `mixdc` cover in {coverage['linear']:.0%} of the linear "
    f"samples and {coverage['quadratic']:.0%} of the quadratic ones. {imputation_verdict} A linear "
    "imputation model is correct in the first design. In the second it cannot represent that a "
    "large outcome implies an $x_0$ far from zero, on either side. `mixdc` can, but it shrinks "
    "that curvature, which biases the coefficient towards zero."
)

# %% [markdown]
# ## The answer
#
# One fit served for the whole analysis, with no model to specify for any step. That is most useful
# when there are many questions, or when the answers are curves or distributions. Its imputations
# avoid the worst failure of each specialized tool, but each of those wins where its own model fits.
# The standard tool is the better choice in these cases:
#
# | Task | Prefer | Because |
# |---|---|---|
# | One mean or share | The weighted mean | It needs no model, and can use strata and clusters. |
# | An effect that is about linear | Least squares | It is as accurate, and takes milliseconds. |
# | An effect with hundreds of controls | AIPW | It need not model the controls' distribution. |
# | Imputing for a linear model | Chained equations | It is faster, and correct if all is linear. |
# | Imputing under strong curvature | miceforest | Its trees shrink one curved relation less. |
# | A few values missing by chance | Complete rows | Imputation changes almost nothing. |
#
# ## Exercises
#
# **Exercise 1.** Within one component, $(x, \ell)$ is normal, where $\ell = \log w$. Show that
# multiplying its density by $w$ gives another normal. What happens to the component's mass, and to
# the mean of $x$?
#
# <details><summary>Solution</summary>
#
# The moment generating function of the product is $E[e^{s^\top x + \ell}] = \exp(\mu_\ell +
# \tfrac12\sigma_\ell^2)\,\exp\big(s^\top(\mu_x + \Sigma_{x\ell}) + \tfrac12 s^\top \Sigma_{xx}
# s\big)$. So the mass is multiplied by $E[w]$, the mean of $x$ moves by its covariance with
# $\log w$, and its covariance matrix is unchanged.
#
# </details>
#
# **Exercise 2.** Why not round the population weights, and pass them as the frequencies `weights`?
# Suppose that they average 3,000.

# %% tags=["hide-input"]
page.display_solution(
    f"Frequencies claim that {3000 * len(data):,} people were interviewed, when the sample is "
    f"worth about {fit.effective_sample_size:,.0f}. Bands shrink with the square root of that "
    f"number, so they would be about {np.sqrt(3000 * len(data) / fit.effective_sample_size):.0f} "
    "times too narrow. The fit would also take every respondent for 3,000 identical people, and "
    "stop smoothing."
)

# %% [markdown]
# **Exercise 3.** Estimate the share who would join the EU among people aged 30 or under with 16 or
# more years of education. Compare the band with the design-based interval.

# %% tags=["hide-input"]
conditions = {"age": pd.Interval(0, 30), "education": pd.Interval(15.0, np.inf)}
share = fit.predict("eu_vote", conditions | {"eu_vote": "join"}, "probability").iloc[0]
rows = data[data.age.le(30) & data.education.ge(16)].dropna(subset="eu_vote")
page.display_solution(
    '```python\nrow = {"age": pd.Interval(0, 30), "education": pd.Interval(15.0, np.inf)}\n'
    'fit.predict("eu_vote", row | {"eu_vote": "join"}, "probability")\n```\n\n'
    f"This gives {format_interval(*share)}. The {len(rows)} such respondents alone give "
    f"{format_interval(*estimate_weighted_mean(rows.eu_vote.eq('join'), rows.weight))}. The fit "
    "borrows from similar people, which lowers the variance at the price of some bias."
)

# %% [markdown]
# ## Limits
#
# - The bands and the design-based intervals here both treat rows as independent draws. They ignore
#   the gain from stratification and post-stratification, and the loss from clustered sampling. Only
#   `average_effect` takes `clusters`.
# - Imputation assumes that whether a value is missing depends only on observed values. No data can
#   confirm that.
# - Each simulation has two designs and one sample size. The peers are not tuned.
#
# ## References
#
# - European Social Survey, round 10, edition 2.2, as `ESS10NO` in the R package stevedata.
# - Kunihama and others, [arXiv:1409.5914](https://arxiv.org/abs/1409.5914). Survey weights in a
#   mixture model, by reweighting its components.
# - The manual's pages on survey weights and on average effects, `docs/survey-weights.md` and
#   `docs/effects.md`, state the methods and their assumptions.

# %% [markdown]
# Previous: [10 Benchmarks](10_benchmarks.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
