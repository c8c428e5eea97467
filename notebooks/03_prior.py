# %% [markdown]
# # What does the prior assume, and how much does it matter?
#
# One prior on mixtures of normals serves every smoothness and every grid, provided that it leaves
# enough probability for small scales.
#
# This notebook follows section 4.1 of [Norets and Pelenis (2018)](#References). We draw from the
# prior of `model="paper"` and check it against conditions (4.2) to (4.7) of the
# [contraction theorem](05_contraction_theory.ipynb). We then see why the usual conjugate prior
# fails them, and measure how much the hyperparameters change a fit.

# %% tags=["parameters"]
seed = 1
n_prior_draws = 2000
# The sensitivity study: rows in each sample, samples, and the length of each of two chains.
n_rows = 1000
replications = 2
warmup = 400
draws = 100
thin = 1
a_values = [1.0, 15.0, 100.0]
a10_values = [0.1, 0.5, 2.0]
tau1_values = [0.0, 1.0, 2.0]
n_jobs = 1
scheduler = ""
out_dir = ""

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from scipy import stats
from scipy.special import betaln

import mixdc
from mixdc.reporting.grid import run_grid
from mixdc.reporting.notebooks import page as nb
from mixdc.theory.cells import mixture_table
from mixdc.theory.rates import log_exponent
from mixdc.theory.scale_prior import ScaleBounds, log_gamma_mass
from mixdc.theory.truths import REGIMES

page = nb.Page("03_prior", out_dir)
rng = np.random.default_rng(seed)
BLACK, BLUE, PINK = nb.COLORS["truth"], nb.COLORS["mixdc"], nb.COLORS["other"]

# %% [markdown]
# ## The model
#
# The latent density is a *location mixture* of $m$ normals with diagonal covariance. Component $k$
# has weight $\alpha_k$ and means $\mu_{kj}$, and $\phi(\cdot;\ \mu, \sigma)$ is the normal density
# with mean $\mu$ and standard deviation $\sigma$:
#
# $$f(z) = \sum_{k=1}^m \alpha_k \prod_{j=1}^d \phi(z_j;\ \mu_{kj}, \sigma_j).$$
#
# As in [notebook 01](01_setting.ipynb), we integrate it over the cell $A_y$ of each discrete value:
#
# $$p(y, x) = \int_{A_y} f(\tilde y, x)\,d\tilde y. \qquad (4.1)$$
#
# All components **share** the scales $\sigma_j$. So the model resembles a kernel estimator that
# learns where to put its kernels, how many to use, and one bandwidth for each coordinate.
# Dependence between coordinates comes only from the locations of the kernels.
#
# The number of components is itself unknown and has a prior, as in Miller and Harrison (2017). The
# paper allows a family of priors $\Pi$. Ours applies to columns standardized to mean 0 and
# variance 1:
#
# $$\Pi(m) \propto \exp\big({-a_{10}}\,m\,(\log m)^{\tau_1}\big), \qquad (4.5)$$
#
# $$\alpha \mid m \sim \text{Dirichlet}(a/m, \dots, a/m),$$
#
# $$\mu_{kj} \sim N(0, 1), \quad 1/\sigma_j \sim \text{Gamma}(A, B).$$

# %%
prior = mixdc.Prior.of("paper")
A, B = prior.sigma_shape, prior.sigma_rate
mixtures = [
    prior.sample(2, int(draw_seed)) for draw_seed in rng.integers(2**31, size=n_prior_draws)
]

# %% tags=["hide-input"]
page.display_markdown(
    f"The hyperparameters are $a$ = {prior.a:g}, $a_{{10}}$ = {prior.a10:g}, "
    f"$\\tau_1$ = {prior.tau1:g}, shape $A$ = {A:g} and rate $B$ = {B:g}. With $\\tau_1 = 0$ the "
    "prior on $m$ is geometric."
)

# %% [markdown]
# ## Draws from the prior

# %% tags=["hide-input"]
fine_edges = np.linspace(-4, 4, 121)
coarse_edges = np.r_[-np.inf, np.linspace(-4, 4, 8)[1:-1], np.inf]
m = np.array([draw.m for draw in mixtures])
examples = [mixtures[index] for index in np.unique(m, return_index=True)[1]]
groups, figures = (examples[:3], examples[3:9:2]), []
for group in groups:
    figure, axes = plt.subplots(2, 3, figsize=(4, 3.1), sharex=True, sharey=True)
    for column, draw in zip(axes.T, group, strict=True):
        for ax, edges in zip(column, [fine_edges, coarse_edges], strict=True):
            table = mixture_table(draw.alpha, draw.mu, draw.sigma, [edges, edges])
            ax.imshow(table.T, origin="lower", extent=(-4, 4, -4, 4), cmap="Blues", vmin=0)
        column[0].plot(*draw.mu.T, "+", color=nb.COLORS["frequencies"], scalex=False, scaley=False)
        column[0].set_title(f"$m$ = {draw.m}")
        column[1].set(xlabel="$z_1$", xticks=[-3, 0, 3], yticks=[-3, 0, 3])
    axes[0, 0].set_ylabel("latent $z_2$")
    axes[1, 0].set_ylabel("observed $z_2$")
    figures.append(figure)
page.display_figure(
    figures,
    "prior_draws",
    caption="The first draw with each of six values of $m$. Each latent density, with crosses at "
    "the component means, is above its cell probabilities on a 7 × 7 grid.",
    alt_text=[
        f"Prior draws with {nb.format_list(str(draw.m) for draw in group)} components, as heat "
        "maps of the latent density and of the cell probabilities."
        for group in groups
    ],
    is_cover=True,
)

sigma = np.concatenate([draw.sigma for draw in mixtures])
mu = np.concatenate([draw.mu for draw in mixtures]).ravel()
lower, upper = np.quantile(sigma, [0.05, 0.95])
page.display_markdown(
    f"In {n_prior_draws:,} draws the mean of $m$ is {m.mean():.1f}, and 90% of the scales lie "
    f"between {lower:.2f} and {upper:.2f} standard deviations. So the prior favours a few broad "
    "components. The theorem requires only that many narrow ones are not too improbable."
)

# %% [markdown]
# The rest of this notebook works from the formulas, so we test that these draws follow them. Each
# test is repeated with a wrong formula, as a negative control, which it must reject.


# %%
def compute_p_values(a10, a, mu_scale, sigma_power):
    """Test the draws against the prior with these values. 1 / sigma^sigma_power is Gamma."""
    support = np.arange(1, 400)
    pmf = np.exp(-a10 * support * np.log(support) ** prior.tau1)
    # Given m, the Dirichlet weights have E[sum of squares] = (1 + a / m) / (1 + a).
    squared_weights = np.array([draw.alpha @ draw.alpha for draw in mixtures])
    return [
        stats.ttest_1samp(m, np.average(support, weights=pmf)).pvalue,
        stats.ttest_1samp(squared_weights - (1 + a / m) / (1 + a), 0).pvalue,
        stats.kstest(mu, stats.norm(scale=mu_scale).cdf).pvalue,
        stats.kstest(sigma**-sigma_power, stats.gamma(A, scale=1 / B).cdf).pvalue,
    ]


assert min(compute_p_values(prior.a10, prior.a, mu_scale=1, sigma_power=1)) > 1e-4
assert max(compute_p_values(2 * prior.a10, 2 * prior.a, mu_scale=1.3, sigma_power=2)) < 1e-4

# %% [markdown]
# ## The conditions on the scales
#
# Three conditions concern the precision $\sigma_j^{-2}$, and $a_1$ to $a_9$ in them may be any
# positive constants. Both tails must be thin, so that the proof can ignore extreme scales. For
# large $s$ and for small $s$, respectively,
#
# $$\Pi(\sigma_j^{-2} \ge s) \le a_1 \exp(-a_2 s^{a_3}), \qquad (4.2)$$
#
# $$\Pi(\sigma_j^{-2} < s) \le a_4 s^{a_5}. \qquad (4.3)$$
#
# But every interval of scales must keep enough probability, since the right bandwidth depends on
# the unknown smoothness. For all $s > 0$ and $0 < t < 1$,
#
# $$\begin{aligned} &\Pi\big(s < \sigma_j^{-2} < s(1+t)\big) \\
# &\quad \ge a_6 s^{a_7} t^{a_8} \exp(-a_9 \sqrt s). \end{aligned} \qquad (4.4)$$
#
# Up to a power of $s$, a Gamma prior on $1/\sigma_j$ has the tail $\exp(-B\sqrt s)$, which lies
# between (4.2) and (4.4). The paper names this prior but gives no constants. These work, where
# $\Gamma(\cdot)$ is the gamma function:
#
# $$a_1 = 2^A, \quad a_2 = \frac{B}{2}, \quad a_3 = \frac12,$$
#
# $$a_4 = \frac{B^A}{\Gamma(A+1)}, \quad a_5 = a_7 = \frac{A}{2},$$
#
# $$a_6 = \frac{B^A \log 2}{2\,\Gamma(A)}, \quad a_8 = 1, \quad a_9 = B\sqrt 2.$$
#
# We check them for $s$ from $10^{-8}$ to $10^8$. The negative controls are Gamma priors with other
# parameters, each of which violates one bound.

# %%
bounds = ScaleBounds(A, B)


def compute_log_interval_probability(s, t, shape=A, rate=B):
    return log_gamma_mass(shape, rate, np.sqrt(s), stretch=np.sqrt(1 + t) - 1)


def list_violations(shape, rate):
    """Return the conditions whose bounds 1 / sigma ~ Gamma(shape, rate) violates."""
    violations = set()
    for s in np.geomspace(1e-8, 1e8, 33):
        if log_gamma_mass(shape, rate, np.sqrt(s), np.inf) > bounds.log_upper_tail(s):
            violations.add("4.2")
        if stats.gamma.logcdf(rate * np.sqrt(s), shape) > bounds.log_lower_tail(np.log(s)):
            violations.add("4.3")
        for t in (1e-4, 0.5, 0.999):
            if compute_log_interval_probability(s, t, shape, rate) < bounds.log_interval(s, t):
                violations.add("4.4")
    return violations


assert not list_violations(A, B)
assert "4.2" in list_violations(A, B / 4)
assert "4.3" in list_violations(A / 2, B)
assert "4.4" in list_violations(A, 2 * B)

# %% tags=["hide-input"]
panels = {
    "(4.2): upper bound": (
        np.geomspace(1, 1e3, 40), lambda s: stats.gamma.logsf(B * np.sqrt(s), A),
        bounds.log_upper_tail),
    "(4.3): upper bound": (
        np.geomspace(1e-4, 1, 40), lambda s: stats.gamma.logcdf(B * np.sqrt(s), A),
        lambda s: bounds.log_lower_tail(np.log(s))),
    "(4.4): lower bound": (
        np.geomspace(1e-4, 1e3, 60), lambda s: compute_log_interval_probability(s, 0.5),
        lambda s: bounds.log_interval(s, 0.5)),
}  # fmt: skip
axes = [plt.subplots(figsize=(2.7, 2.6))[1] for _ in panels]
for ax, (title, (precisions, log_probability, log_bound)) in zip(axes, panels.items(), strict=True):
    ax.semilogx(precisions, [log_probability(s) for s in precisions], color=BLUE)
    ax.semilogx(precisions, [log_bound(s) for s in precisions], "--", color=BLACK)
    ax.set(title=title, xlabel="precision $s$", ylabel="log prior probability")
page.display_figure(
    [ax.figure for ax in axes],
    "scale_conditions",
    caption="Our prior (solid) is on the required side of each bound (dashed). The bound (4.3) is "
    r"tight as $s \to 0$. The third panel has $t = 1/2$.",
    alt_text=[
        "The log probability of a large precision falls faster than its upper bound.",
        "The log probability of a small precision lies just below its upper bound.",
        "The log probability of an interval of precisions stays above its lower bound.",
    ],
)

# %% [markdown]
# ## Why the conjugate prior fails
#
# The textbook choice is a Gamma prior on the precision $1/\sigma_j^2$, which makes Gibbs sampling
# easy. Its tail is $\exp(-Bs)$, and (4.4) allows nothing thinner than $\exp(-a_9\sqrt s)$. To see
# the difference, we divide minus the log probability in (4.4) by $\sqrt s$. A constant $a_9$ exists
# only if this ratio stays bounded.

# %% tags=["hide-input"]
s = np.geomspace(1, 1e8, 33)
ratios = np.array([-compute_log_interval_probability(value, 0.5) for value in s]) / np.sqrt(s)
conjugate_ratios = np.array([-log_gamma_mass(A, B, value, stretch=0.5) for value in s]) / np.sqrt(s)
assert np.isclose(ratios[-1], B, rtol=0.01)
assert np.isclose(conjugate_ratios[-1], B * np.sqrt(s[-1]), rtol=0.01)

figure, ax = plt.subplots(figsize=(4.8, 3.2))
ax.loglog(s, conjugate_ratios, "--", color=PINK, label=r"conjugate: Gamma on $1/\sigma^2$")
ax.loglog(s, ratios, color=BLUE, label=r"ours: Gamma on $1/\sigma$")
ax.set(xlabel=r"precision $s = \sigma^{-2}$", ylabel=r"$-\log$ probability $/\ \sqrt{s}$")
ax.legend()
page.display_figure(
    figure,
    "conjugate_prior",
    caption="Condition (4.4) requires a bounded curve. Ours converges to $B$, and the conjugate "
    r"prior's grows like $\sqrt s$.",
    alt_text="On log axes, our prior's ratio levels off, and the conjugate prior's keeps rising.",
)
page.display_markdown(
    "Near a scale of 0.01 standard deviations, the log prior probability is "
    f"−{-compute_log_interval_probability(1e4, 0.5):,.0f} under our prior and "
    f"−{-log_gamma_mass(A, B, 1e4, 0.5):,.0f} under the conjugate one. The log likelihood must "
    "gain that much before the posterior uses such a scale."
)

# %% [markdown]
# Why $\sqrt s$? Covering one coordinate with kernels of width $\sigma$ takes about
# $1/\sigma = \sqrt s$ components, and each lowers the log prior probability. A further penalty of
# the same order for the scale is harmless. A penalty of $1/\sigma^2$ can dominate, and keep the
# kernels too wide. Lemma 5.16 in [notebook 05](05_contraction_theory.ipynb) adds up these terms.
#
# Other familiar priors fail on the opposite side. A log-normal, half-normal, half-Cauchy or uniform
# prior on $\sigma_j$ puts too much probability near zero for (4.2).
#
# ## The conditions on the means
#
# The prior density $\pi$ of a mean must not decay too fast, so that components can reach the tails
# of the true distribution. For large $u$ its own tails must not be heavy, so that the proof can
# ignore distant components:
#
# $$\pi(\mu_{kj}) \ge a_{11} \exp(-a_{12} |\mu_{kj}|^{\tau_2}), \qquad (4.6)$$
#
# $$\Pi(|\mu_{kj}| > u) \le \exp(-a_{13} u^{\tau_3}). \qquad (4.7)$$
#
# The standard normal satisfies (4.6) with equality, at $\tau_2 = 2$, $a_{11} = 1/\sqrt{2\pi}$ and
# $a_{12} = 1/2$. It satisfies (4.7) with $\tau_3 = 2$ and $a_{13} = 1/2$. A uniform prior violates
# (4.6), and a Student $t$ prior violates (4.7).

# %%
u = np.linspace(0.1, 30, 300)
assert np.all(2 * stats.norm.sf(u) <= np.exp(-(u**2) / 2))
assert not np.all(2 * stats.t(df=30).sf(u) <= np.exp(-(u**2) / 2))

# %% [markdown]
# ## How many components are occupied?
#
# A component is *occupied* if it generated at least one of the $n$ rows. The data are informative
# about the number $K \le m$ of occupied components, and only indirectly about $m$. A weight has the
# distribution $\text{Beta}(a/m,\ a - a/m)$, so
#
# $$E[K \mid m] = m\,\big(1 - E(1 - \alpha_k)^n\big).$$
#
# For small $m$, all the components are occupied. For large $m$, most weights are tiny, and $K$
# levels off near $a \log(1 + n/a)$, as under a Dirichlet process. So $a_{10}$ and $\tau_1$ set the
# penalty for a component, and $a$ sets how equal the weights are.


# %%
def compute_expected_occupied(m, a, n):
    other_shape = np.maximum(a - a / m, 1e-12)  # With m = 1 there is no other component.
    return m * -np.expm1(betaln(a / m, other_shape + n) - betaln(a / m, other_shape))


simulated_means = {}
for a in a_values:
    alpha = rng.dirichlet(np.full(300, a / 300), size=200)
    K = np.count_nonzero(rng.multinomial(n_rows, alpha), axis=1)
    error, control_error = (
        abs(K.mean() - compute_expected_occupied(300, value, n_rows)) for value in (a, 2 * a)
    )
    assert error < 4 * stats.sem(K) < control_error
    simulated_means[a] = K.mean()

# %% tags=["hide-input"]
K = np.array([np.count_nonzero(rng.multinomial(n_rows, draw.alpha)) for draw in mixtures])
pmf_ax, mean_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
values, counts = np.unique_counts(K)
pmf_ax.bar(values, counts / n_prior_draws, color=BLUE, alpha=0.5, label="$K$, simulated")
pmf_ax.plot(range(1, 16), prior.pmf_m(np.arange(1, 16)), "o", color=BLACK, label="$m$, exact")
pmf_ax.set(
    xlabel="components", ylabel="prior probability", xlim=(0.3, 15.7), xticks=range(1, 16, 2)
)
pmf_ax.legend()
m_values = np.geomspace(1, 1e4, 50)
for a, color in zip(a_values, sns.color_palette("crest", len(a_values)), strict=True):
    expected = compute_expected_occupied(m_values, a, n_rows)
    mean_ax.loglog(m_values, expected, color=color, label=f"$a$ = {a:g}")
    mean_ax.plot(300, simulated_means[a], "o", color=color)
mean_ax.set(xlabel="components $m$", ylabel=r"$E[K \mid m]$")
mean_ax.legend(loc="upper left", handlelength=1, labelspacing=0.2)
page.display_figure(
    [pmf_ax.figure, mean_ax.figure],
    "occupied",
    caption=f"Occupied components among {n_rows:,} rows. The first panel is the default prior. The "
    "second is the formula (lines), with simulated means (dots).",
    alt_text=[
        "The distributions of K and m nearly coincide, and fall geometrically from one component.",
        "The expected K equals m at first, and then levels off, higher for a larger a.",
    ],
)
page.display_markdown(
    f"Every component is occupied in {np.mean(K == m):.1%} of the draws from the default prior. "
    "The value of $a$ starts to matter when the data raise $m$ to about $a$ or more."
)

# %% [markdown]
# ## Sensitivity to the hyperparameters
#
# The theorem holds for any $a > 0$, $a_{10} > 0$ and $\tau_1 \ge 0$, so they change only constants
# and logarithmic factors. That could still matter in a finite sample. We vary one at a time, and
# fit the same samples from a known distribution. It is a difficult one, from
# [notebook 06](06_contraction_experiments.ipynb): its cell probabilities alternate along the first
# coordinate and are smooth along the second.


# %%
def evaluate_prior(hyperparameters, n, sample_seed, sampler_options):
    truth = REGIMES["one rough, one fine"].truth(n, alternating=True)
    rows = truth.sample(n, sample_seed)
    # The text below counts the fits that did not converge.
    with warnings.catch_warnings(action="ignore", category=mixdc.ConvergenceWarning):
        fit = mixdc.fit(
            rows,
            columns={name: mixdc.Ordinal(range(N)) for name, N in truth.levels.items()},
            model="paper",
            prior=mixdc.Prior(**hyperparameters),
            seed=sample_seed,
            **sampler_options,
        )
    posterior_mean = truth.integrate_pdf(np.exp(fit.logpdf(truth.build_grid())))
    return {
        "error": float(truth.compute_distance(posterior_mean)),
        "frequency_error": float(truth.compute_distance(truth.count_rows(rows) / n)),
        "K": fit.traces["occupied"].mean(),
        "converged": fit.converged,
        "K_r_hat": fit.diagnostics().loc["occupied", "r_hat"],
    }


# %% tags=["hide-input"]
sampler_options = {"chains": 2, "warmup": warmup, "draws": draws, "thin": thin, "progress": False}
choices = {"a": a_values, "a10": a10_values, "tau1": tau1_values}
design = [
    (name, value, 1000 * seed + replication)
    for name, values in choices.items()
    for value in values
    for replication in range(replications)
]
# The three series share the default prior, and run_grid computes identical cells once.
cells = [
    {
        "hyperparameters": {} if value == getattr(prior, name) else {name: value},
        "n": n_rows,
        "sample_seed": sample_seed,
        "sampler_options": sampler_options,
    }
    for name, value, sample_seed in design
]
results = pd.DataFrame(design, columns=["hyperparameter", "value", "sample_seed"]).join(
    pd.DataFrame(run_grid(evaluate_prior, cells, n_jobs, scheduler))
)

# %% tags=["hide-input"]
symbols = {"a": "$a$", "a10": "$a_{10}$", "tau1": r"$\tau_1$"}
means = results.groupby(["hyperparameter", "value"])[["K", "error", "K_r_hat"]].mean()
MAX_R_HAT = 1.1  # For the mean over the samples. Above it, K still depends on the initial state.
frequency_error = results.frequency_error.mean()
figures, summaries = [], []
for name, rows in results.groupby("hyperparameter"):
    figure, (count_ax, error_ax) = plt.subplots(2, 1, figsize=(2.7, 4.2), sharex=True)
    for ax, measure in [(count_ax, "K"), (error_ax, "error")]:
        lines = rows.pivot(index="value", columns="sample_seed", values=measure)
        ax.plot(lines.to_numpy(), color=BLUE, alpha=0.25, linewidth=0.8)
        ax.plot(lines.mean(axis=1).to_numpy(), "o-", color=BLUE)
    error_ax.axhline(frequency_error, color=nb.COLORS["frequencies"], linestyle="--")
    ticks = [f"{value:g}" + "*" * (value == getattr(prior, name)) for value in lines.index]
    count_ax.set(ylabel="occupied $K$", ylim=(0, 1.1 * results.K.max()))
    error_ax.set(xlabel=symbols[name], xticks=range(len(ticks)), xticklabels=ticks)
    error_ax.set(ylabel="error in $d_{TV}$", ylim=(0, 1.1 * max(frequency_error, *results.error)))
    figures.append(figure)
    series = means.loc[name]
    summaries.append(
        f" goes from {series.index[0]:g} to {series.index[-1]:g}, K goes from "
        f"{series.K.iloc[0]:.1f} to {series.K.iloc[-1]:.1f} and the error varies by "
        f"{series.error.max() / series.error.min() - 1:.0%}."
        + " The chains of K have not converged."
        * bool(series.K_r_hat.max() > MAX_R_HAT)
    )
page.display_figure(
    figures,
    "sensitivity",
    caption="The posterior mean of $K$, and the error of the posterior mean of $p$. Thin lines are "
    f"{replications} samples of {n_rows:,} rows, and dots their means. The dashed line is the "
    "frequency estimator's error, and an asterisk marks the default.",
    alt_text=[f"As {name}{summary}" for name, summary in zip(symbols, summaries, strict=True)],
)
page.display_markdown(
    "\n".join(
        f"- As {symbol}{summary.replace('K', '$K$')}"
        for symbol, summary in zip(symbols.values(), summaries, strict=True)
    )
)
fits = results.drop_duplicates(["sample_seed", "error"])
page.display_markdown(
    f"The two chains agree on the density, by `fit.converged`, in {fits.converged.sum()} of the "
    f"{len(fits)} fits. The median R-hat of $K$ is {fits.K_r_hat.median():.2f} and the largest is "
    f"{fits.K_r_hat.max():.2f}; a value well above 1 calls for a larger `warmup` and `thin`."
)

# %% [markdown]
# $K$ measures how many components the approximation uses. It is not a number of groups in the
# population: this distribution is not a finite mixture at all.
#
# ## The answer
#
# The prior favours a few broad components, but penalizes many narrow ones only mildly: about
# linearly in $m$ and in $1/\sigma_j$, on the log scale. That is what the theorem needs, and the
# conjugate prior on the variances does not provide it. None of the hyperparameters depends on the
# smoothness or on the grids.

# %% tags=["hide-input"]
convergence_note = " (in chains that are too short)" * bool(means.K_r_hat.max() > MAX_R_HAT)
sample_errors = results.groupby("sample_seed").error.mean()
page.display_markdown(
    "In our experiment, the hyperparameters changed the number of occupied components by a factor "
    f"of up to {means.K.max() / means.K.min():.1f}{convergence_note}, and the error by up to "
    f"{means.error.max() / means.error.min() - 1:.0%}. For comparison, the error differs by "
    f"{sample_errors.max() / sample_errors.min() - 1:.0%} between the best and the worst sample. "
    f"It was below the frequency estimator's in {np.sum(fits.error < fits.frequency_error)} of "
    f"the {len(fits)} fits."
)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Show that the prior $\log \sigma \sim N(0, 1)$ violates (4.2), whatever the
# constants are.
#
# <details><summary>Solution</summary>
#
# The event $\sigma^{-2} \ge s$ is $\log \sigma \le -\tfrac12 \log s$, whose log probability behaves
# like $-(\log s)^2/8$ for large $s$. Condition (4.2) needs it to be at most
# $\log a_1 - a_2 s^{a_3}$, and every positive power of $s$ eventually exceeds $(\log s)^2$.
#
# </details>
#
# **Exercise 2.** Which $\tau_1$ describes a Poisson prior on $m$? Use (4.16) and Theorem 4.1 of
# [notebook 05](05_contraction_theory.ipynb) to compare its power of $\log n$ with the geometric
# prior's, for one continuous coordinate with $\beta = 2$ and normal tails.

# %% tags=["hide-input"]
geometric_power, poisson_power = (
    log_exponent([2], tau=2, tau1=tau1, tau2=2) + max(0, (1 - tau1) / 2) for tau1 in (0, 1)
)
page.display_solution(
    r"By Stirling's formula, $-\log(\lambda^m/m!)$ behaves like $m \log m$, so $\tau_1 = 1$. The "
    "paper allows any prior that lies between two of the form (4.5). The power of $\\log n$ must "
    f"exceed {poisson_power:.1f} for the Poisson prior and {geometric_power:.1f} for the geometric "
    "one. The power of $n$ is the same."
)

# %% [markdown]
# **Exercise 3.** Derive the covariance matrix of the latent density $f$. What does it imply for
# data with many correlated columns?
#
# <details><summary>Solution</summary>
#
# With $\bar\mu = \sum_k \alpha_k \mu_k$, the covariance is the diagonal matrix of the $\sigma_j^2$
# plus
#
# $$\sum_k \alpha_k (\mu_k - \bar\mu)(\mu_k - \bar\mu)^\top,$$
#
# which has rank at most $m - 1$. Matching $q$ directions of linear dependence takes at least
# $q + 1$ components, and approximating a correlated normal density takes many more.
# [Notebook 08](08_beyond_the_paper.ipynb) shows how the package's default model addresses this.
#
# </details>
#
# ## Limits
#
# - The sensitivity study uses one distribution and one sample size. It is no basis for tuning, and
#   the defaults were not chosen from it.
# - The paper starts $m$ at 2. We start at 1, as its journal version does. The rates are the same.
# - The paper's prior is fixed in advance, and ours applies to columns standardized by the sample's
#   mean and standard deviation. The theorem does not cover that step.
# - Conditions (4.2) to (4.7) are sufficient, not necessary. A prior that violates one loses the
#   guarantee, but need not perform badly.
#
# ## References
#
# Works other than the paper are cited as it cites them.
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342. The journal version is in
#   *Econometrica* 90(3), 2022.
# - Miller, J. W. and Harrison, M. T. (2017). Mixture models with a prior on the number of
#   components. *Journal of the American Statistical Association*.
# - Norets, A. and Pelenis, J. (2012). Bayesian modeling of joint and conditional distributions.
#   *Journal of Econometrics* 168, 332–346. Normal mixtures with latent variables for discrete data.

# %% [markdown]
# Previous: [02 Lower bounds](02_lower_bounds.ipynb) ·
# Next: [04 MCMC](04_mcmc.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
