# %% [markdown]
# # Report on a table
#
# Which columns depend on each other, and how well a Bayesian mixture describes the table.

# %% tags=["parameters"]
# `mixdc report` executes this notebook. Its options, in docs/files.md, are these parameters.
table = "anes96"  # A file, or a shipped table.
target = ""
columns = []
drop = []
kinds = {}
weights = ""
survey_weights = ""
min_cell_count = 5
missing = None
encoding = "utf-8"
decimal = ""
date_order = ""
sheet = ""
skip_rows = []
keep_rows = []
model = "auto"
chains = None
warmup = None
draws = None
seed = 1
out_dir = ""

# %% tags=["hide-input"]
import sys
import warnings
from pathlib import Path

import numpy as np

import mixdc
from mixdc.datasets import CREDITS
from mixdc.reporting.files import read_table
from mixdc.reporting.notebooks import page as nb
from mixdc.reporting.plots.drawing import format_label
from mixdc.reporting.table import figures, selection
from mixdc.reporting.table.checks import run_checks
from mixdc.reporting.table.columns import create_columns, summarize_columns
from mixdc.reporting.table.curves import compute_curve
from mixdc.reporting.table.dependence import DependenceModel
from mixdc.reporting.table.simulation import DRAW_COUNT, simulate_codes

MAX_RANKED_COUNT = 10
MAX_CURVE_COUNT = 4
MAX_TARGET_CURVE_COUNT = 6
MAX_DEPARTURE_COUNT = 6
MIN_CLEAR_CORRELATION = 0.02  # For the lower end of a band.

page = nb.Page("table_report", out_dir)
escape = nb.escape_markdown
warnings.filterwarnings("ignore", "Glyph .* missing")  # The figure shows a box for such a glyph.

# %% tags=["hide-input"]
required_names = [name for name in (target, weights, survey_weights) if name]
source = read_table(
    table,
    columns=columns and [*columns, *required_names],
    kinds=kinds,
    missing=missing,
    encoding=encoding,
    decimal=decimal,
    sheet=sheet,
    drop=drop,
    date_order=date_order,
    skip_rows=skip_rows,
    keep_rows=keep_rows,
)
data, exclusions = selection.select_columns(
    source.data, source.kinds, target=target, weights=weights, survey_weights=survey_weights
)
selection.validate_min_cell_count(min_cell_count, data, weights)

# %% tags=["hide-input"]
with warnings.catch_warnings():
    for category in (mixdc.ConvergenceWarning, mixdc.DataWarning):  # `fit.notes` repeats them.
        warnings.simplefilter("ignore", category)
    fit = mixdc.fit(
        data,
        {
            name: kind
            for name, kind in source.kinds.items()
            if name in data and name not in (weights, survey_weights)
        },
        model,
        chains=chains,
        warmup=warmup,
        draws=draws,
        weights=weights or None,
        survey_weights=survey_weights or None,
        seed=seed,
    )
longer_draws = max(4 * fit.m.shape[1], 200 if model == "auto" else 2000)
longer_run = f"-p warmup {max(4 * (warmup or 0), longer_draws, 1000)} -p draws {longer_draws}"
if not fit.converged:
    print(f"The run has not converged. Repeat it with {longer_run}.", file=sys.stderr)

# %% tags=["hide-input"]
respondents = selection.select_respondents(
    data, weights=weights, survey_weights=survey_weights, seed=seed
)
fitted_columns = create_columns(fit, respondents.rows, min_cell_count)
names = [column.name for column in fitted_columns]
target_index = names.index(target) if target else None

codes = simulate_codes(fit, fitted_columns, seed)
dependence = DependenceModel(fitted_columns, codes)
ranking = dependence.rank_pairs(MAX_RANKED_COUNT)
clear_pairs = ranking[ranking.lower > MIN_CLEAR_CORRELATION]
checks = run_checks(fitted_columns, codes, respondents.weights, seed)
column_departures = checks.marginals[checks.marginals.is_departure]
pair_departures = checks.pairs[checks.pairs.is_departure]
if target:
    predictors = dependence.rank_pairs(MAX_RANKED_COUNT, target_index)
    clear_predictors = predictors[predictors.lower > MIN_CLEAR_CORRELATION]


# %% tags=["hide-input"]
def format_count(count, noun):
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_name(name):
    """Return a column's name in italics, followed by its variable label if it has one."""
    label = source.variable_labels.get(name)
    return f"*{escape(name)}*" + (f" (“{escape(label)}”)" if label else "")


def get_pair_names(pair, omitted_index=None):
    return [names[index] for index in (pair.i, pair.j) if index != omitted_index]


def format_pair(pair, omitted_index=None):
    return " with ".join(f"*{escape(name)}*" for name in get_pair_names(pair, omitted_index))


def list_pairs(pairs, omitted_index=None):
    texts = [format_pair(pair, omitted_index) for pair in pairs.head(3).itertuples()]
    return ", then ".join(texts)


findings = []
if target and predictors.empty:
    findings.append(f"**The target** {format_name(target)} has too few varied rows to report on.")
elif target and clear_predictors.empty:
    findings.append(f"**No single column clearly predicts {format_name(target)}**, given the rest.")
elif target:
    findings.append(
        f"**The target.** Given the other columns, {format_name(target)} depends most on "
        f"{list_pairs(clear_predictors, target_index)}."
    )
if not clear_pairs.empty:
    findings.append(
        "**Dependence.** After adjusting for all other columns, the closest pair is "
        f"{list_pairs(clear_pairs)}."
    )
elif len(names) > 1:
    findings.append("**Dependence.** No pair clearly shows any, given the other columns.")

check_scope = (
    f"{format_count(len(checks.marginals), 'column')} and {format_count(len(checks.pairs), 'pair')}"
)
if checks.marginals.empty:
    fit_verdict = "No column has enough varied observations for a check."
elif column_departures.empty and pair_departures.empty:
    fit_verdict = f"Checks of {check_scope} find no departure from the data."
else:
    examples = [f"the distribution of *{escape(names[i])}*" for i in column_departures.i[:2]]
    examples += [f"the association of {list_pairs(pair_departures[:1])}"] * len(pair_departures[:1])
    departure_count = len(column_departures) + len(pair_departures)
    fit_verdict = (
        f"Checks of {check_scope} find {format_count(departure_count, 'departure')} from the "
        f"data, {'including' if departure_count > len(examples) else 'in'} "
        f"{nb.format_list(examples)}."
    )
findings.append(f"**The fit.** {fit_verdict}")

if fit.converged:
    findings.append("**The run converged:** another seed would give nearly the same answers.")
else:
    findings.append(
        "**The run has not converged, so do not rely on this report.** Repeat it with "
        f"`{longer_run}`."
    )
notes = [*(f"Excluded: {reason}" for reason in exclusions), *fit.notes, *source.notes]
if notes:
    excluded = f"{format_count(len(exclusions), 'column')} could not be fitted. " * bool(exclusions)
    findings.append(f"**The data.** {excluded}See the [notes](#Notes) on how the table was read.")

row_count = data[weights].sum() if weights else len(respondents.rows)
size = f"{format_count(row_count, 'row')} and {format_count(len(names), 'column')}."
if survey_weights:
    size += (
        f" Results are weighted by *{escape(survey_weights)}*, which gives an effective sample "
        f"size of {fit.effective_sample_size:,.0f}."
    )
page.display_markdown(
    f"## Findings\n\n{size} {CREDITS.get(table, '')}\n\n"
    + "\n".join(f"- {finding}" for finding in findings)
)


# %% tags=["hide-input"]
def describe_curve(curve):
    contrast = curve.compute_contrast()
    (first_value, second_value), (first, second) = contrast.predictor_values, contrast.estimates
    return (
        f"{contrast.statistic} is {first} where {curve.predictor.name} is {first_value}, and "
        f"{second} where it is {second_value}: a difference of {contrast.difference}."
    )


def display_dependences(pairs, curve_pairs, name, omitted_index=None):
    """Display the ranking of `pairs`, and a sentence and a panel for each of `curve_pairs`."""
    pair_names = [get_pair_names(pair, omitted_index) for pair in pairs.itertuples()]
    page.display_figure(
        figures.plot_ranking([" – ".join(map(format_label, pair)) for pair in pair_names], pairs),
        f"{name}_ranking",
        caption="The largest partial correlations. Each is 0 if the two columns are independent "
        "given all the others, and near 1 if either then determines the other.",
        alt_text="Bars of partial correlations: "
        + "; ".join(
            f"{' with '.join(pair)}, {estimate:.2f}"
            for pair, estimate in zip(pair_names, pairs.estimate, strict=True)
        ),
        is_cover=omitted_index is not None,
    )
    if curve_pairs.empty:
        return
    curves = [
        compute_curve(dependence, codes, pair.i, pair.j, omitted_index)
        for pair in curve_pairs.itertuples()
    ]
    sentences = list(map(describe_curve, curves))
    headings = [
        " and ".join(map(format_name, get_pair_names(pair, omitted_index)))
        for pair in curve_pairs.itertuples()
    ]
    page.display_markdown(
        "After adjusting for the other columns:\n\n"
        + "\n".join(
            f"- {heading}: {escape(sentence)}"
            for heading, sentence in zip(headings, sentences, strict=True)
        )
    )
    page.display_figure(
        figures.plot_curves(curves, share_y=omitted_index is not None),
        f"{name}_curves",
        caption="The same relations in full, with 90% bands, adjusted for the other columns. They "
        "are associations, and need not be causal effects.",
        alt_text=sentences,
    )


if target and not predictors.empty:
    page.display_markdown(f"## What {escape(target)} depends on")
    curve_pairs = (
        predictors[:2] if clear_predictors.empty else clear_predictors[:MAX_TARGET_CURVE_COUNT]
    )
    display_dependences(predictors, curve_pairs, "target", target_index)
    # The target's own curves are above.
    clear_pairs = clear_pairs[(clear_pairs.i != target_index) & (clear_pairs.j != target_index)]
if len(ranking) > bool(target):
    page.display_markdown("## The strongest dependences")
    display_dependences(ranking, clear_pairs[:MAX_CURVE_COUNT], "dependence")


# %% tags=["hide-input"]
def display_marginals(shown_columns, name, caption):
    page.display_figure(
        [figures.plot_marginal(fit, column, respondents.weights) for column in shown_columns],
        name,
        caption=f"{caption} Orange bars are observed frequencies, and blue marks are fitted "
        "probabilities with 90% bands.",
        alt_text=[
            f"The observed and fitted distribution of {column.name}: {column.describe_values()}"
            for column in shown_columns
        ],
    )


worst_departures = [
    f"- The distribution of {format_name(names[check.i])} differs from the fit's by "
    f"{check.observed:.0%} of the rows, where chance gives about {check.simulated:.0%}."
    for check in column_departures[:MAX_DEPARTURE_COUNT].itertuples()
] + [
    f"- The fit {'under' if check.simulated < check.observed else 'over'}states the association "
    f"of {format_pair(check)}: {check.simulated:.2f}, against {check.observed:.2f} in the data."
    for check in pair_departures[:MAX_DEPARTURE_COUNT].itertuples()
]
departing_indices = {*column_departures.i, *pair_departures.i, *pair_departures.j}
if any(fitted_columns[index].values.isna().mean() > 0.05 for index in departing_indices):
    worst_departures.append(
        "\nSome of these columns have many missing cells. The fit describes all rows, so it can "
        "rightly differ from the rows in which a column is observed."
    )
page.display_markdown(
    f"## The fit against the data\n\nWe compare {checks.row_count:,} rows of the data with "
    f"{DRAW_COUNT} tables of that size simulated from the fit. {fit_verdict}\n\n"
    + "\n".join(worst_departures)
)
if not column_departures.empty:
    departing_columns = [fitted_columns[i] for i in column_departures.i[:MAX_DEPARTURE_COUNT]]
    display_marginals(departing_columns, "departures", "The columns that depart most.")
if not checks.pairs.empty:
    page.display_figure(
        figures.plot_pair_checks(checks.pairs),
        "pair_checks",
        caption="One point for each pair of columns, without adjustment for the others. Below "
        "the diagonal, the fit understates an association.",
        alt_text=f"Simulated against observed association for {len(checks.pairs)} pairs, of which "
        f"{len(pair_departures)} depart from the diagonal.",
    )

# %% [markdown]
# ## The columns
#
# Neighbouring values of an ordered column inform each other; the levels of a nominal one have no
# order. Missing cells are integrated out, and no row is dropped. To correct a column's kind,
# declare it: `--kind NAME=count`, or `--kind NAME=ordinal:low,middle,high`.

# %% tags=["hide-input"]
page.display_table(summarize_columns(fit, fitted_columns, source.variable_labels), "columns")
if notes:
    page.display_markdown("### Notes\n\n" + "\n".join(f"- {escape(note)}" for note in notes))
if plotted_columns := [column for column in fitted_columns if column.has_reportable_variation]:
    display_marginals(
        plotted_columns,
        "marginals",
        f"Each column alone, without its extremes and any level or bar of under {min_cell_count} "
        "rows.",
    )

# %% [markdown]
# ## Diagnostics

# %% tags=["hide-input"]
chain_count, draw_count = fit.m.shape
low, high = np.quantile(fit.m, [0.05, 0.95], method="nearest")
criterion = (
    "Its chains may settle in different modes that predict about equally well, and they are "
    "pooled. The run counts as converged when the Monte Carlo error of the pooled answers is small "
    "beside their bands, even if the traces below stay apart."
    if model == "auto"
    else "The run counts as converged when R-hat shows that its chains agree on the log density."
)
page.display_markdown(
    f"The `{model}` model ran {format_count(chain_count, 'chain')} of "
    f"{format_count(draw_count, 'draw')}, and **{'has' if fit.converged else 'has not'} "
    f"converged**. {criterion} The mixture has {low} to {high} components in 90% of the draws. "
    "That number measures how much detail the data support, and is not a count of real groups."
)
if model != "auto":
    page.display_markdown(
        "Below, `r_hat` is near 1 when the chains agree. `ess_bulk` and `ess_tail` are the "
        "effective sample sizes for a quantity's centre and for its tails."
    )
    diagnostics = fit.diagnostics().loc[["log_likelihood", "m", "occupied"]]
    page.display_table(diagnostics[["r_hat", "ess_bulk", "ess_tail"]], "diagnostics", digits=3)
page.display_figure(
    [
        figures.plot_trace(fit.traces["log_likelihood"], "log likelihood"),
        figures.plot_trace(fit.traces["occupied"], "occupied components"),
    ],
    "traces",
    caption="Traces, with one colour for each chain. A steady drift means that the warm-up was "
    "too short.",
    alt_text=[
        f"The {quantity} in each draw of {format_count(chain_count, 'chain')}"
        for quantity in ("log likelihood", "number of occupied components")
    ],
)

# %% [markdown]
# ## Method
#
# **The model.** `mixdc` follows Norets and Pelenis (2018), *Adaptive Bayesian Estimation of Mixed
# Discrete-Continuous Distributions under Smoothness and Sparsity*, IHS working paper 342. Its
# default model, `auto`, extends theirs, and their theorem does not cover the extensions. Rows are
# assumed to be independent, and missing cells to be missing at random.
#
# **Partial correlations and curves** summarize complete tables that are simulated from the fit,
# each from one posterior draw. An ordered column enters through its normal score and
# that score's square, and a nominal one through indicators of its twelve most frequent levels.
# The partial correlation is the largest canonical correlation between two columns' terms, after
# both are regressed on the terms of all other columns. A curve is the mean of one column in each
# bin of another, adjusted by the same regression, with extreme values clipped. Both miss a
# dependence that appears only in an interaction. Bands are 90% credible bands, widened somewhat
# by simulation error. For an effect with a bias correction, use `fit.average_effect`.
#
# **The checks** cut each column into groups. A column's statistic is the total variation distance
# from its fitted distribution. A pair's is the association $\sqrt{1 - e^{-2I}}$, where $I$ is the
# mutual information of its groups. A departure exceeds both 0.03 and what the simulated tables
# allow at the 5% level, corrected for the number of checks. The data are used twice, so the
# checks are lenient.

# %% tags=["hide-input"]
page.display_markdown(
    "**Confidentiality.** This report omits identifiers, free text, extreme values, and levels "
    f"and cells of fewer than {format_count(min_cell_count, 'row')}. It does reveal the file's "
    "name, the columns' names, and aggregates."
    if min_cell_count > 1
    else "**Confidentiality.** With `min_cell_count` at 1, this report may describe single rows."
)
page.display_footer(
    globals(),
    # A path names the user's directories, and a declaration may list rare levels.
    redacted_values={
        "table": Path(table).name,
        "out_dir": Path(out_dir).name,
        "kinds": {name: kind.partition(":")[0] for name, kind in kinds.items()},
    },
)
