# %% [markdown]
# # Why does the posterior find the true distribution at the best rate?
#
# The prior gives enough probability to the neighbourhood of one good mixture and almost none to
# overly complex ones, and the two balance at the minimax rate, up to logarithms.
#
# This notebook follows sections 4.2 to 4.4 and 5.2 of [Norets and Pelenis (2018)](#References). We
# state the theorem, draw the structure of its proof, and then check every lemma numerically. The
# model and its prior $\Pi$ are those of [notebook 03](03_prior.ipynb): $m$ normals with weights
# $\alpha_k$, means $\mu_{kj}$ and one scale $\sigma_j$ for each coordinate. On a first reading,
# stop after [the plan of the proof](#The-plan-of-the-proof) and go to [the answer](#The-answer).

# %% tags=["parameters"]
seed = 1
# The running example: one discrete coordinate with this many levels, and one continuous one.
levels = 4
smoothness = [0.5, 1.5]
# The prior of notebook 03.
a = 15.0
a10 = 0.5
sigma_shape = 2.618
sigma_rate = 1.618
# How far each power of log n lies above the theorem's threshold.
margin = 0.25
# Monte Carlo sizes: random tables, and random mixtures at each resolution.
n_trials = 300
n_mixtures = 2
out_dir = ""

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import gammaln, lambertw, logsumexp
from scipy.stats import laplace, norm

from mixdc.reporting.notebooks import page as nb
from mixdc.theory.cells import cell_edges, confining_scale, grid_points, leakage, mixture_table
from mixdc.theory.distances import hellinger, kullback_leibler, total_variation
from mixdc.theory.lower_bound import bump_function
from mixdc.theory.rates import log_exponent, subset_rate
from mixdc.theory.scale_prior import ScaleBounds, log_gamma_mass
from mixdc.theory.smoothness import holder_quotients
from mixdc.theory.truths import CosineDensity, draw_dirichlet_truth

page = nb.Page("05_contraction_theory", out_dir)
rng = np.random.default_rng(seed)
BLACK, BLUE, PINK = nb.COLORS["truth"], nb.COLORS["mixdc"], nb.COLORS["other"]
beta = smoothness[1]
assert 0 < smoothness[0] <= 1 and 1 < beta < 2, (
    f"The examples need 0 < smoothness[0] <= 1 and 1 < smoothness[1] < 2; got {smoothness}."
)


def estimate_exponent(x, y):
    """Return the least-squares slope of log y on log x."""
    return np.polyfit(np.log(x), np.log(y), 1)[0]


# %% [markdown]
# ## The assumptions
#
# Fix a set $J$ of discrete coordinates to leave unsmoothed, as in
# [notebook 02](02_lower_bounds.ipynb). The other $d_c$ coordinates form $J^c$. Write $\tilde x$ for
# their latent values, and $f(\tilde x \mid y_J)$ for their true conditional density. Uniformly in
# $y_J$, the paper assumes:
#
# - **Assumption 4.1**, (4.8). $f \le \bar f \exp(-b \lVert \tilde x \rVert^\tau)$ for some positive
#   constants. So components are needed only in a slowly growing ball.
# - **Assumption 4.2**, (4.9). At least half of each smoothed cell's probability lies in a fixed
#   bounded set. This matters because the outer cells are unbounded.
# - **Assumption 4.3**, (4.10)–(4.12). $f$ is in the Hölder class of
#   [notebook 01](01_setting.ipynb), with an envelope function in place of the constant $L$.
# - **Assumption 4.4**, (4.13)–(4.14). The derivatives and the envelope, divided by $f$, have enough
#   moments: the envelope's moment of order $2 + \eta/\beta$ is finite for some $\eta > 0$. This is
#   needed because the Hellinger distance weights squared errors by $1/f$.
# - **Assumption 4.5**, (4.15). The number of cells of $J$ is $N_J = o(n^{1-\nu})$ for some
#   $\nu > 0$. So $\log n$ and the log of the inverse rate have the same order.
#
# Here $\beta = d_c/b_J$ is the harmonic mean of the smoothness on $J^c$, with
# $b_J = \sum_{j \notin J} 1/\beta_j$. Nothing is assumed about smoothness along $J$.
#
# Our running example has one coarse discrete coordinate $y$, which forms $J$, and one continuous
# coordinate $x$. With the cosine density $f_\beta$ of notebook 01, extended periodically, and the
# standard normal density $\phi$,
#
# $$f(x \mid y) \propto \phi\big(x - y + \tfrac12\big)\,f_\beta(x).$$
#
# It has smoothness $\beta$ and normal tails, so $\tau = 2$.

# %%
level_probabilities = CosineDensity(smoothness[0]).cell_masses(levels)
centers, cosine_density = grid_points(levels) - 0.5, CosineDensity(beta)
# The normal characteristic function integrates the cosine series term by term.
frequencies, coefficients = np.pi * cosine_density.series[0], cosine_density.series[1]
normalizers = np.cos(np.outer(centers, frequencies)) @ (
    coefficients * np.exp(-(frequencies**2) / 2)
)


def compute_log_p0(x):
    """Return log p0(y, x), with shape (levels, len(x))."""
    log_factors = np.log(level_probabilities / normalizers)[:, None]
    return log_factors + norm.logpdf(x, centers[:, None]) + np.log(cosine_density.pdf(x))


# %% [markdown]
# ## The theorem
#
# The constants $\tau_1$ and $\tau_2$ describe the tails of the priors on $m$ and $\mu$, in (4.5)
# and (4.6). Define
#
# $$t_{J0} = \frac{d_c + b_J + d_c/\tau + \max(\tau_1, 1, \tau_2/\tau)}{2 + b_J}, \qquad (4.16)$$
#
# or $t_{J0} = \max(\tau_1, 1)/2$ if nothing is smoothed, and
#
# $$\varepsilon_n = \left(\frac{N_J}{n}\right)^{1/(2+b_J)} (\log n)^t. \qquad (4.17)$$
#
# **Theorem 4.1.** Suppose that the assumptions hold for $J$, that
# $t > t_{J0} + \max(0, (1-\tau_1)/2)$, and that $n\varepsilon_n^2 \to \infty$. Then for some
# constant $M$,
#
# $$\Pi\big(d_{TV}(p, p_0) > M\varepsilon_n \mid \text{data}\big) \to 0$$
#
# in probability. We say that the posterior *contracts* at the rate $\varepsilon_n$.
#
# **Corollary 4.1.** If the assumptions hold for every $J$, the posterior contracts at the smallest
# of these rates, (4.18). That is the lower bound $\Gamma_n$ up to a logarithmic factor. The prior
# depends on neither $J$ nor $\beta$, which is what *adaptive* means.
#
# Our prior has $\tau_1 = 0$ and $\tau_2 = 2$. The proof also uses a slightly faster rate
# $\tilde\varepsilon_n$, the paper's (4.22), which is (4.17) with any power above $t_{J0}$.

# %% tags=["hide-input"]
t0 = log_exponent([beta], tau=2, tau1=0, tau2=2)
t_tilde = t0 + margin
t = t_tilde + 1 / 2 + margin


def compute_rate(n, power):
    return subset_rate(n, [levels], smoothness, unsmoothed=[0]) * np.log(n) ** power


figure, ax = plt.subplots(figsize=(4.8, 3.3))
sample_sizes = np.geomspace(1e2, 1e20, 73)
for power, label, color in [
    (t, rf"$\varepsilon_n$, $t$ = {t:.2f}", BLUE),
    (t_tilde, rf"$\tilde\varepsilon_n$, $t$ = {t_tilde:.2f}", PINK),
    (0, "no log factor", BLACK),
]:
    ax.loglog(sample_sizes, [compute_rate(n, power) for n in sample_sizes], c=color, label=label)
ax.axhline(2, color="grey", linestyle=":")
ax.set(xlabel="rows $n$", ylabel="rate")
ax.legend(loc="lower left")
page.display_figure(
    figure,
    "rates",
    caption="The rates in the running example. The dotted line is the largest possible $d_{TV}$.",
    alt_text="Three falling curves on log axes. The two with a log factor start above the largest "
    "possible distance and stay orders of magnitude above the third.",
)
informative_size = 10 ** brentq(lambda digits: compute_rate(10**digits, t) - 2, 3, 100)
page.display_markdown(
    f"With {levels} levels and $\\beta$ = {beta:g}, $t_{{J0}}$ = {t0:.2f}. The logarithmic factor "
    "is not small: $\\varepsilon_n$ exceeds 2 until $n$ is about "
    f"{float(f'{informative_size:.2g}'):,.0f}. The theorem is about exponents. "
    "[Notebook 06](06_contraction_experiments.ipynb) measures the error at ordinary sample sizes."
)

# %% [markdown]
# ## The plan of the proof
#
# Let $\Lambda(p)$ be the likelihood ratio of $p$ to $p_0$ for the $n$ rows, and $B$ the set of
# distributions farther than $M\varepsilon_n$ from $p_0$. By Bayes' rule,
#
# $$\Pi(B \mid \text{data}) = \frac{\int_B \Lambda\,d\Pi}{\int \Lambda\,d\Pi}.$$
#
# Ghosal and van der Vaart (2001, Theorem 2.1) control this ratio with three conditions.
#
# **Prior mass.** Let $\ell = \log(p_0/p)$. The *Kullback-Leibler neighbourhood* $\mathcal K_n$ is
# the set of $p$ for which $E\,\ell$ and $E\,\ell^2$, under $p_0$, are below
# $\tilde\varepsilon_n^2$. For some positive constants,
#
# $$\Pi(\mathcal K_n) \ge c_4 \exp(-c_2 n \tilde\varepsilon_n^2). \qquad (4.21)$$
#
# Inside $\mathcal K_n$ the log likelihood ratio is rarely below $-2n\tilde\varepsilon_n^2$, so the
# denominator is rarely much below $\exp(-(c_2 + 2)\,n\tilde\varepsilon_n^2)$.
#
# **Entropy.** There is a set $F_n$ of mixtures, the *sieve*, with a small *covering number*
# $\mathcal N_n$, the number of balls of radius $\varepsilon_n$ needed to cover it:
#
# $$\log \mathcal N_n \le c_1 n\varepsilon_n^2. \qquad (4.19)$$
#
# Each ball in $B$ can be tested against $p_0$ with error probabilities that are exponentially small
# in $nM^2\varepsilon_n^2$. For large $M$ there are few enough balls to reject them all at once, so
# the sieve adds little to the numerator.
#
# **Remaining mass.** The mixtures outside the sieve have too little prior probability to matter,
# even after division by that denominator:
#
# $$\Pi(F_n^c) \le c_3 \exp\big({-(c_2 + 4)}\,n\tilde\varepsilon_n^2\big). \qquad (4.20)$$
#
# Lemma 5.18 gives the last two. The first is where discreteness matters, and the paper proves more
# than it needs:
#
# **Theorem 4.2.** Under the assumptions, **for every** $C > 0$ and all sufficiently large $n$,
#
# $$\Pi(\mathcal K_n) \ge \exp(-C n \tilde\varepsilon_n^2). \qquad (4.23)$$
#
# Equivalently, $-\log \Pi(\mathcal K_n) / (n\tilde\varepsilon_n^2) \to 0$. The proof constructs one
# accurate mixture $\theta^*$ and a set $S$ of parameters around it. It shows that all of $S$ is
# close to $p_0$, first in Hellinger distance and then in the two moments of $\ell$, and that $S$
# has enough prior probability.

# %% tags=["hide-input"]
# Each result's column, row and description, and the results that its proof uses.
results = {
    "Lemma 5.8": (0, 0, "smooth conditionals", []),
    "Lemma 5.12": (1, 0, "perturbed normals", []),
    "Lemma 5.13": (2, 0, "little leakage", []),
    "Lemmas 5.6, 5.7": (0, 1, "Taylor remainder", ["Lemma 5.8"]),
    "Lemma 5.11": (1, 1, r"$S$ is near $\theta^*$", ["Lemma 5.12", "Lemma 5.13"]),
    "(4.25)": (0, 2, r"$\theta^*$ is near $p_0$", ["Lemmas 5.6, 5.7"]),
    "(4.27)": (1, 2, "Hellinger bound", ["(4.25)", "Lemma 5.11"]),
    "Lemma 5.14": (2, 2, "density ratio", ["Lemma 5.13"]),
    "Lemma 5.9": (0, 3, "Hellinger to KL", []),
    "Lemma 5.10": (2, 3, "tail probability", []),
    "Lemma 5.15": (1, 3, "KL bound on $S$", ["(4.27)", "Lemma 5.9", "Lemma 5.10", "Lemma 5.14"]),
    "Lemma 5.16": (0, 4, "prior mass of $S$", []),
    "Theorem 4.2": (1, 4, "prior mass", ["Lemma 5.15", "Lemma 5.16"]),
    "Lemma 5.17": (2, 4, "covering number", []),
    "Lemma 5.18": (2, 5, "the sieve", ["Lemma 5.17"]),
    "Theorem 4.1": (1, 5, "contraction", ["Theorem 4.2", "Lemma 5.18"]),
    "Corollary 4.1": (1, 6, "adaptation", ["Theorem 4.1"]),
}
figure, ax = plt.subplots(figsize=(4.6, 5.2))
ax.set(xlim=(-0.5, 2.5), ylim=(6.4, -0.4))
ax.set_axis_off()
patches = {}
for name, (column, row, description, _) in results.items():
    color = "#BFE0F5" if name.startswith(("Theorem", "Corollary")) else "#F0F2F4"
    patches[name] = ax.add_patch(
        plt.Rectangle((column - 0.44, row - 0.31), 0.88, 0.62, facecolor=color, edgecolor="grey")
    )
    ax.text(column, row - 0.12, name, ha="center", va="center", size=9, weight="bold")
    ax.text(column, row + 0.14, description, ha="center", va="center", size=8.5)
for name, (column, row, _, premises) in results.items():
    for premise in premises:
        arrow = {"arrowstyle": "-|>", "color": BLACK, "shrinkA": 0, "shrinkB": 0}
        arrow |= {"patchA": patches[premise], "patchB": patches[name]}
        ax.annotate("", (column, row), results[premise][:2], arrowprops=arrow)
page.display_figure(
    figure,
    "proof_structure",
    caption="How the lemmas give the theorem. An arrow points to the result that uses it. "
    "Lemma 5.4, which passes from latent densities to observed distributions, is used in (4.27) "
    "and in Lemmas 5.11, 5.14 and 5.17. Lemmas 5.4, 5.6 and 5.7 are in notebook 01.",
    alt_text="A flow chart. "
    + " ".join(
        f"{name} follows from {nb.format_list(premises)}."
        for name, (*_, premises) in results.items()
        if premises
    ),
    is_cover=True,
)

# %% [markdown]
# ## Step 1: one accurate mixture
#
# ### Lemma 5.8: conditional densities are smooth
#
# The lower bound assumes a smooth joint latent density, and Assumption 4.3 a smooth conditional
# one. This lemma connects them, so that the two bounds concern the same distributions.
#
# **Lemma 5.8.** Let $f_0$ be in a Hölder class on the unit cube, with the constant $L$ and
# $f_0 \ge f_{\min} > 0$. Then $f(\tilde x \mid y_J)$ is in the Hölder class of the coordinates
# $J^c$, with the constant $L/f_{\min}$.
#
# The conditional density is an average of $f_0$ over a cell, which keeps the constant $L$, divided
# by an average marginal density of at least $f_{\min}$. So the constant does not depend on the
# grid. We test this on a density with the bump function $g$ of notebook 02, which narrows as
# $v = \tilde y^{\beta_1}$ tends to zero:
#
# $$f_0 \propto c + v\,\Big[1 + g\Big(\frac{x - 1/2}{v^{1/\beta_2}}\Big)\Big].$$
#
# We take $c = 1/2$. The negative control has $c = 0$: the same smoothness, but no lower bound.


# %% tags=["hide-input"]
def estimate_holder_constant(v, normalizer):
    """Return the Hölder constant in x of f0 averaged over `v` and divided by `normalizer`."""
    widths = v ** (1 / beta)

    def evaluate_derivative(offsets, k):
        bumps = bump_function(offsets / widths, k[0]) * v / widths ** k[0]
        return bumps.mean(axis=1) / normalizer

    offsets = widths.max() * rng.uniform(-0.5, 0.5, (2000, 1))
    delta = widths.max() * 10 ** rng.uniform(-2.5, 0, offsets.shape)
    quotients = holder_quotients(evaluate_derivative, [beta], offsets, delta)
    return max(quotient.max() for quotient in quotients.values())


level_counts, min_density = 4 ** np.arange(1, 8), 0.5
conditional_bound = estimate_holder_constant(np.ones(1), normalizer=min_density)
first_cells = [(grid_points(32) / N) ** smoothness[0] for N in level_counts]
constants, control_constants = (
    [estimate_holder_constant(v, c + v.mean()) for v in first_cells] for c in (min_density, 0)
)
assert max(constants) <= conditional_bound < max(control_constants)

figure, ax = plt.subplots(figsize=(4.8, 3))
ax.loglog(level_counts, control_constants, "s-", color=PINK, label="control: $c = 0$")
ax.axhline(conditional_bound, color=BLACK, linestyle="--", label=r"bound $L/f_{\min}$")
ax.loglog(level_counts, constants, "o-", color=BLUE, label="$c = 1/2$")
ax.set(xlabel="levels $N$", ylabel="Hölder constant")
ax.legend()
page.display_figure(
    figure,
    "lemma_5_8",
    caption="Lemma 5.8. The Hölder constant of $x$ given the first level of $y$ stays bounded as "
    "the grid is refined. Without a lower bound on the density it diverges.",
    alt_text="One curve levels off below the bound as the number of levels grows. The control "
    "crosses the bound and keeps rising.",
)

# %% [markdown]
# ### Lemma 5.10: the tails are negligible
#
# From here on, everything is indexed by a small *resolution* $\sigma_n$, the bandwidth of the
# mixture. It is tied to the rate by
#
# $$\sigma_n^\beta = \tilde\varepsilon_n / \log(1/\tilde\varepsilon_n).$$
#
# A finite mixture can follow the true density only on a bounded set. We take the ball of radius
# $a_n = a_0\,(\log(1/\sigma_n))^{1/\tau}$. With $\beta_{\min}$ the smallest smoothness in $J^c$,
# write $\sigma_{\min} = \sigma_n^{\beta/\beta_{\min}}$ for the smallest bandwidth.
#
# **Lemma 5.10.** For a large enough constant $a_0$, some $B_0$ and every $y_J$,
#
# $$P_0\big(\lVert \tilde x \rVert > a_n \mid y_J\big)
# \le B_0\,\sigma_n^{4\beta + 2\eta}\,\sigma_{\min}^8.$$
#
# Outside the ball $f$ is tiny, by Assumption 4.1, and Markov's inequality for $f^{-\delta}$ shows
# that a tiny density is improbable; $B_0$ bounds $E f^{-\delta}$, for some $\delta$ in $(0, 1)$.
# The high power is needed in Lemma 5.15, where the square root of this probability multiplies
# $\sigma_{\min}^{-4}$. The paper takes
#
# $$a_0^\tau = \frac{8\beta + 4\eta + 8 + 8\beta/\beta_{\min}}{b\,\delta}.$$
#
# Our example allows $b = 0.45$, $\delta = 0.9$ and $\eta = 1$. The negative control keeps that
# radius but has Laplace tails, for which $\tau = 1$.

# %% tags=["hide-input"]
b, delta, eta = 0.45, 0.9, 1
resolutions = 2.0 ** -np.arange(3, 8)


def compute_radius(sigma_n):
    return np.sqrt((8 * beta + 4 * eta + 16) / (b * delta) * np.log(1 / sigma_n))


x, dx = np.linspace(-40, 40, 8000, retstep=True)
log_conditional = compute_log_p0(x) - np.log(level_probabilities)[:, None]
assert np.allclose(np.exp(log_conditional).sum(axis=1) * dx, 1, atol=1e-3)
B0 = np.exp((1 - delta) * log_conditional).sum(axis=1).max() * dx
radii = compute_radius(resolutions)
tails = [np.exp(log_conditional[:, np.abs(x) > radius]).sum(axis=1).max() * dx for radius in radii]
tail_bounds, control_tails = B0 * resolutions ** (4 * beta + 2 * eta + 8), 2 * laplace.sf(radii)
assert np.all(tails <= tail_bounds) and control_tails[-1] > tail_bounds[-1]
page.display_table(
    pd.DataFrame(
        {
            "σₙ": [f"1/{1 / sigma_n:.0f}" for sigma_n in resolutions],
            "radius": radii.round(),
            "tail": tails,
            "bound": tail_bounds,
            "control": control_tails,
        }
    ),
    "lemma_5_10",
    digits=2,
)

# %% [markdown]
# The radius grows very slowly, and the tail probability is far below its bound. With heavier tails
# the radius must grow faster, which is how $\tau$ enters the power of $\log n$ in (4.16).
#
# ### The approximating mixture
#
# Give each cell of $J$ its own $K$ components, so that $m = N_J K$. Along $J$, centre them in the
# cell and make them so narrow that they hardly leave it. Along $J^c$, space them about one scale
# apart. The scales are
#
# $$\sigma_j^* = \frac{1}{8 N_j \sqrt{\beta \log(1/\sigma_n)}} \ \text{ on } J,$$
#
# $$\sigma_j^* = \sigma_n^{\beta/\beta_j} \ \text{ on } J^c.$$
#
# For each $y_J$, Shen, Tokdar and Ghosal (2013) supply the weights and means of a mixture $f^*$,
# the paper's (4.24), with $K \lesssim \sigma_n^{-d_c} (\log n)^{d_c + d_c/\tau}$ and
#
# $$d_H\big(f(\cdot \mid y_J), f^*(\cdot \mid y_J)\big) \lesssim \sigma_n^\beta. \qquad (4.25)$$
#
# Their argument rests on a Taylor expansion, which Lemmas 5.6 and 5.7 provide for this paper's
# Hölder class. Multiplying the weights by the probabilities of the cells gives $\theta^*$.
#
# For $\beta < 2$ it is enough to put the means on a lattice and weight each by the true density
# there. We stop the lattice where the remaining probability is about $\sigma_n^{2\beta}$.


# %%
def build_approximating_mixture(sigma_n):
    """Return theta*: weights (m,), means (m, 2) and scales (2,)."""
    half_count = np.ceil((0.5 + norm.isf(sigma_n ** (2 * beta))) / sigma_n)
    lattice = sigma_n * np.arange(-half_count, half_count + 1)
    alpha = np.exp(compute_log_p0(lattice))
    alpha *= (level_probabilities / alpha.sum(axis=1))[:, None]
    mu = np.array([(y, x) for y in grid_points(levels) for x in lattice])
    return alpha.ravel(), mu, np.array([confining_scale(levels, sigma_n**beta), sigma_n])


# %% tags=["hide-input"]
def compute_log_mixture(alpha, mu, sigma, x):
    """Return log p(y, x) of (4.1), with shape (levels, len(x)), without underflow in the tails."""
    order = np.argsort(mu[:, 1])
    alpha, mu = alpha[order], mu[order]
    with np.errstate(divide="ignore"):
        cell_probabilities = np.diff(norm.cdf(cell_edges(levels), mu[:, [0]], sigma[0]))
        log_weights = np.log(alpha[:, None] * cell_probabilities)
    # Each level has at most two components per scale, so the window spans at least 10 scales.
    window = min(40 * levels, len(alpha))
    starts = np.clip(np.searchsorted(mu[:, 1], x) - window // 2, 0, len(alpha) - window)
    indices = starts[:, None] + np.arange(window)
    log_kernels = norm.logpdf(x[:, None], mu[indices, 1], sigma[1])
    return np.array([logsumexp(column[indices] + log_kernels, axis=1) for column in log_weights.T])


mixture = build_approximating_mixture(1 / 8)
x_edges, dx = np.linspace(-3, 3, 1201, retstep=True)
x = x_edges[1:] - dx / 2
density = np.exp(compute_log_mixture(*mixture, x))
assert np.allclose(density * dx, mixture_table(*mixture, [cell_edges(levels), x_edges]), 1e-3, 0)

latent_ax, observed_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
latent = mixture_table(*mixture, [np.linspace(0, 1, 241), x_edges])
latent_ax.imshow(latent.T, origin="lower", extent=(0, 1, -3, 3), cmap="Blues", aspect="auto")
latent_ax.vlines(cell_edges(levels)[1:-1], -3, 3, color=BLACK, linewidth=0.8)
latent_ax.set(xlabel=r"$\tilde y$", ylabel="$x$", title=r"Latent mixture, $\sigma_n$ = 1/8")
finer_density = np.exp(compute_log_mixture(*build_approximating_mixture(1 / 32), x))
observed_ax.plot(x, np.exp(compute_log_p0(x)[0]), color=BLACK, label="true")
observed_ax.plot(x, density[0], "--", color=PINK, label=r"$\sigma_n$ = 1/8")
observed_ax.plot(x, finer_density[0], ":", color=BLUE, linewidth=2, label=r"$\sigma_n$ = 1/32")
observed_ax.set(xlabel="$x$", ylabel="$p(y, x)$", title="The first level of $y$")
observed_ax.legend(loc="upper right", handlelength=1.2)
page.display_figure(
    [latent_ax.figure, observed_ax.figure],
    "approximating_mixture",
    caption=r"The approximating mixture $\theta^*$. Its latent density is a thin stripe in each "
    "cell. That is harmless, since only the integral over the cell is observed.",
    alt_text=[
        "One narrow vertical stripe of density in the middle of each cell.",
        "The coarser mixture rounds off the peak of the true density. The finer one matches it.",
    ],
)

# %% [markdown]
# ## Step 2: a neighbourhood of accurate mixtures
#
# One point has no prior probability, so the approximation must survive small changes to $\theta^*$.
# With $u = \sigma_n^{2\beta}$, the set $S$ allows:
#
# | | along $J$ | along $J^c$ |
# |---|---|---|
# | means | a shift of a quarter of a cell | a shift of $u\,\sigma_j^*$ |
# | scales | any value below $\sigma_j^*$ | a variance smaller by a factor up to $1 + u$ |
#
# The weights may change by $2u$ in total, but each must be at least $u\,\sigma_n^{d_c}/(2m^2)$.
# The $K$ components also include *covering components*, with weight zero in $\theta^*$. They tile
# the ball of radius $2a_n$, and each may lie anywhere in its tile of side $\sigma_j^*$. They do
# nothing for the Hellinger distance, and Lemma 5.14 shows why they are there.


# %%
def draw_from_neighborhood(sigma_n):
    """Return a random mixture in S, whose covering components have the smallest allowed weight."""
    alpha, mu, sigma = build_approximating_mixture(sigma_n)
    u, radius = sigma_n ** (2 * beta), compute_radius(sigma_n)
    mu = mu + rng.uniform(-1, 1, mu.shape) * [1 / (4 * levels), u * sigma_n]
    sigma = sigma * [rng.uniform(0.8, 1), rng.uniform(1 / (1 + u), 1) ** 0.5]
    alpha = alpha * (1 + u * rng.uniform(-1, 1, len(alpha)))

    lattice = np.arange(-2 * radius, 2 * radius, sigma_n)
    covering = np.array([(y, x) for y in grid_points(levels) for x in lattice])
    covering[:, 1] += sigma_n * rng.random(len(covering))
    min_weight = u * sigma_n / (2 * (len(alpha) + len(covering)) ** 2)
    alpha *= (1 - min_weight * len(covering)) / alpha.sum()
    return np.r_[alpha, np.full(len(covering), min_weight)], np.r_[mu, covering], sigma


# %% [markdown]
# ### Lemma 5.12: a perturbed normal is close to the original
#
# **Lemma 5.12.** Along $J^c$, a component of $\theta^*$ with positive weight and its counterpart in
# $S$ satisfy $d_{TV} \lesssim \sigma_n^{2\beta}$.
#
# This bounds the first of three errors in Lemma 5.11. With $r = \sigma^2/\sigma^{*2}$, each
# coordinate adds to the divergence from the perturbed normal to the original
#
# $$KL = \frac12 \Big[r - 1 - \log r + \frac{(\mu - \mu^*)^2}{\sigma^{*2}}\Big].$$
#
# (The paper omits the factor 1/2 and exchanges the two normals.) In $S$ this is at most $3u^2/4$,
# and Pinsker's inequality gives $d_{TV} \le \sqrt{2\,KL} \le \sqrt{3/2}\,u$ for one coordinate. We
# test the largest perturbation in $S$. The negative control shifts the mean twice as far.

# %% tags=["hide-input"]
z, dz = np.linspace(-10, 10, 20_000, retstep=True)
records = []
for u in resolutions ** (2 * beta):
    r = 1 / (1 + u)
    original, perturbed, control = (
        norm.pdf(z, mean, scale) * dz for mean, scale in [(0, 1), (u, r**0.5), (2 * u, r**0.5)]
    )
    kl = (r - 1 - np.log(r) + u**2) / 2
    if u > 1e-5:  # For smaller u, rounding error dominates the quadrature of KL.
        assert np.isclose(kullback_leibler(perturbed, original), kl, rtol=1e-3, atol=0)
    records.append(total_variation(original, np.array([perturbed, control])) / u)
normal_distances, control_distances = np.transpose(records)
assert normal_distances.max() <= np.sqrt(3 / 2) < control_distances.min()
page.display_markdown(
    f"For $\\sigma_n$ from 1/{1 / resolutions[0]:.0f} to 1/{1 / resolutions[-1]:.0f}, $d_{{TV}}/u$ "
    f"is at most {normal_distances.max():.2f}, against the bound {np.sqrt(3 / 2):.2f}. The "
    f"control gives {control_distances.min():.2f}."
)

# %% [markdown]
# ### Lemma 5.13: little probability leaks from a cell
#
# Along $J$, a component in $S$ is still $v = 2\sqrt{\beta \log(1/\sigma_n)}$ standard deviations
# from the nearest edge of its cell. Call its probability outside the cell the *leakage*.
#
# **Lemma 5.13.** With $\Phi$ the standard normal distribution function,
#
# $$\text{leakage} \le 2\,|J|\,\Phi(-v) \le 2\,|J|\,\sigma_n^{2\beta}.$$
#
# This is what lets a mixture imitate the frequency estimator. If every coordinate is in $J$
# (section 4.4.2 of the paper), one component for each cell reproduces any distribution, with
# $d_{TV} \le 2 \cdot \text{leakage} + \sum_k |\alpha_k - \alpha_k^*|$. We test that on 8 × 8 cells
# with no smoothness at all. The negative control doubles the scales.

# %% tags=["hide-input"]
accuracies = np.geomspace(1e-3, 0.3, 12)
leakages, control_leakages = (
    np.array([leakage(8, factor * confining_scale(8, value), shift=1 / 32) for value in accuracies])
    for factor in (1, 2)
)
normal_tails = 2 * norm.sf(2 * np.sqrt(np.log(1 / accuracies)))
assert np.all((leakages <= normal_tails) & (normal_tails <= 2 * accuracies**2))
assert np.any(control_leakages > 2 * accuracies**2)

table = draw_dirichlet_truth((8, 8), seed).table
midpoints = np.array([(y1, y2) for y1 in grid_points(8) for y2 in grid_points(8)])
records = []
for accuracy in np.geomspace(1e-3, 0.3, n_trials):
    alpha = (1 - accuracy**3) * table.ravel() + accuracy**3 * rng.dirichlet(np.ones(64))
    mu = midpoints + rng.uniform(-1, 1, midpoints.shape) / 32
    sigma = confining_scale(8, accuracy) * rng.uniform(0.9, 1, 2)
    tables = [mixture_table(alpha, mu, factor * sigma, [cell_edges(8)] * 2) for factor in (1, 2)]
    total_leakage = sum(leakage(8, scale, shift=1 / 32) for scale in sigma)
    bound = 2 * total_leakage + np.abs(alpha - table.ravel()).sum()
    records.append([bound, *total_variation(table, np.array(tables))])
distance_bounds, distances, control_distances = np.transpose(records)
assert np.all(distances <= distance_bounds) and np.any(control_distances > distance_bounds)

leakage_ax, table_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
leakage_ax.loglog(accuracies, control_leakages, "s", color=PINK, markersize=4, label="control")
leakage_ax.loglog(accuracies, 2 * accuracies**2, "--", color=BLACK, label=r"$2\sigma_n^{2\beta}$")
leakage_ax.loglog(accuracies, leakages, "o", color=BLUE, label="largest in $S$")
leakage_ax.set(xlabel=r"$\sigma_n^\beta$", ylabel="leakage", title="One coordinate")
leakage_ax.legend()
table_ax.loglog(distance_bounds, control_distances, ".", color=PINK, markersize=2, label="control")
table_ax.loglog(*[np.sort(distance_bounds)] * 2, "--", color=BLACK, label="bound")
table_ax.loglog(distance_bounds, distances, ".", color=BLUE, markersize=2, label="in $S$")
table_ax.set(xlabel="bound on $d_{TV}$", ylabel="$d_{TV}$", title="8 × 8 cells, no smoothness")
table_ax.legend(markerscale=4)
page.display_figure(
    [leakage_ax.figure, table_ax.figure],
    "leakage",
    caption=f"Lemma 5.13. In {n_trials:,} random mixtures the distance is at most "
    f"{(distances / distance_bounds).max():.0%} of its bound. The control violates both bounds.",
    alt_text=[
        "The leakage lies below its bound and parallel to it. The control lies above the bound.",
        "Every mixture's distance lies below the diagonal. The control's distances lie above it.",
    ],
)

# %% [markdown]
# Normal tails fall so fast that $\sigma_j^*$ shrinks only like $1/\sqrt{\log(1/\sigma_n)}$. So
# leaving a coordinate unsmoothed costs little prior probability.
#
# ### Lemma 5.11: the whole neighbourhood is close in Hellinger distance
#
# Let $p^*$ be the distribution of $\theta^*$ with no leakage, and $p_\theta$ that of $\theta$.
#
# **Lemma 5.11.** For every $\theta$ in $S$, $d_H^2(p^*, p_\theta) \lesssim \sigma_n^{2\beta}$.
#
# The proof uses $d_H^2 \le d_{TV}$ and changes one thing at a time. Moving the normals along $J^c$
# adds the distance of Lemma 5.12. Leakage adds twice the probability of Lemma 5.13. Changing the
# weights adds $\sum_k |\alpha_k - \alpha_k^*|$. In our example that gives
#
# $$d_{TV}(p^*, p_\theta) \le \big(\sqrt{3/2} + 4 + 2\big)\,\sigma_n^{2\beta}.$$
#
# With (4.25), Lemma 5.4 and the triangle inequality, every $\theta$ in $S$ then satisfies
#
# $$d_H^2(p_0, p_\theta) \lesssim \sigma_n^{2\beta}. \qquad (4.27)$$
#
# We draw mixtures from $S$ at each resolution and keep the largest distance. The negative control
# holds the scale along $J$ at a quarter of a cell, instead of letting it shrink.


# %% tags=["hide-input"]
def summarize_mixture(mixture, x, log_p0):
    """Return the probabilities of a mixture on the grid `x`, and its discrepancies from p0."""
    log_p, dx = compute_log_mixture(*mixture, x), x[1] - x[0]
    p0, p, log_ratio = np.exp(log_p0) * dx, np.exp(log_p) * dx, log_p0 - log_p
    return p, {
        "hellinger": hellinger(p0, p) ** 2,
        # The terms p - p0 sum to zero. Adding them cancels the quadrature error.
        "first_moment": np.sum(p0 * log_ratio + p - p0),
        "second_moment": np.sum(p0 * log_ratio**2),
    }


records = []
for sigma_n in resolutions:
    x = np.arange(-8, 8, sigma_n / np.pi)  # An irrational step avoids aliasing the cosine series.
    log_p0 = compute_log_p0(x)
    alpha, mu, sigma = build_approximating_mixture(sigma_n)
    p_star, _ = summarize_mixture((alpha, mu, [1e-9, sigma_n]), x, log_p0)
    for name, mixture in [
        ("fixed scale", (alpha, mu, [1 / (4 * levels), sigma_n])),
        ("no covering", (alpha, mu, sigma)),
        *(("in S", draw_from_neighborhood(sigma_n)) for _ in range(n_mixtures)),
    ]:
        p, summary = summarize_mixture(mixture, x, log_p0)
        summary |= {"name": name, "sigma_n": sigma_n, "perturbation": total_variation(p_star, p)}
        records.append(summary)
worst = pd.DataFrame(records).pivot_table(index="sigma_n", columns="name", aggfunc="max")
worst = worst.reindex(resolutions)

perturbation_bounds = (np.sqrt(3 / 2) + 4 + 2) * resolutions ** (2 * beta)
assert np.all(worst.perturbation["in S"] <= perturbation_bounds)
assert np.any(worst.perturbation["fixed scale"] > perturbation_bounds)
exponents = worst.hellinger.apply(lambda values: estimate_exponent(resolutions, values))
assert exponents["in S"] > 2 * beta - 0.25 > exponents["fixed scale"]

perturbation_ax, hellinger_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
slope_line = (worst.hellinger["in S"] / resolutions ** (2 * beta)).max() * resolutions ** (2 * beta)
for ax, values, line, label in [
    (perturbation_ax, worst.perturbation, perturbation_bounds, "bound"),
    (hellinger_ax, worst.hellinger, slope_line, r"slope $2\beta$"),
]:
    ax.loglog(values["fixed scale"], "s-", color=PINK, label="control")
    ax.loglog(resolutions, line, "--", color=BLACK, label=label)
    ax.loglog(values["in S"], "o", color=BLUE, label="in $S$")
    ax.set_xlabel(r"resolution $\sigma_n$")
    ax.legend(loc="lower right")
perturbation_ax.set(title="Lemma 5.11", ylabel=r"$d_{TV}(p^*, p_\theta)$")
hellinger_ax.set(title="(4.27)", ylabel=r"$d_H^2(p_0, p_\theta)$")
page.display_figure(
    [perturbation_ax.figure, hellinger_ax.figure],
    "lemma_5_11",
    caption=f"The largest distance among {n_mixtures} mixtures from $S$ at each resolution. The "
    f"squared Hellinger distance has the fitted exponent {exponents['in S']:.2f}, against "
    f"$2\\beta$ = {2 * beta:g}. The control does not converge, because its leakage is constant.",
    alt_text=[
        "The distance to the approximating mixture falls parallel to its bound and below it.",
        "The squared Hellinger distance falls with slope two beta. The control levels off.",
    ],
)

# %% [markdown]
# ## Step 3: from Hellinger distance to Kullback-Leibler divergence
#
# ### Lemma 5.9: the two differ only where the density ratio is small
#
# Theorem 4.2 needs the moments of $\ell = \log(p_0/p)$, and (4.27) bounds only
# $d_H = d_H(p_0, p)$. That is not enough: $d_H$ hardly notices if $p$ is almost zero on a set of
# small probability, while $\ell$ is huge there. So treat the set $T = \{p/p_0 \le \lambda\}$
# separately, and write $E[\ell;\,T]$ for the part of $E\,\ell$ that comes from it.
#
# **Lemma 5.9.** For every small enough $\lambda$,
#
# $$E\,\ell \le d_H^2\,\big(1 + 2\log(1/\lambda)\big) + 2\,E[\ell;\,T],$$
#
# $$E\,\ell^2 \le d_H^2\,\big(12 + 2\log^2(1/\lambda)\big) + 8\,E[\ell^2;\,T].$$
#
# We draw pairs of distributions on ten cells, from nearly equal to very different, with $\lambda$
# up to $1/2$. The negative control omits the term for $T$.


# %% tags=["hide-input"]
def compute_hellinger_factors(log_inverse_lambda):
    """Return the factors of the squared Hellinger distance in Lemma 5.9."""
    return 1 + 2 * log_inverse_lambda, 12 + 2 * log_inverse_lambda**2


records = []
for _ in range(n_trials):
    p0 = rng.dirichlet(np.ones(10))
    p = p0 * np.exp(rng.normal(0, 10 ** rng.uniform(-1.5, 1.3), 10))
    p, log_inverse_lambda = p / p.sum(), rng.uniform(np.log(2), 5)
    log_ratio, factors = np.log(p0 / p), compute_hellinger_factors(log_inverse_lambda)
    for power, factor, tail_factor in zip([1, 2], factors, [2, 8], strict=True):
        first_term = factor * hellinger(p0, p) ** 2
        tail_term = tail_factor * p0 @ (log_ratio**power * (log_ratio >= log_inverse_lambda))
        records.append((power, p0 @ log_ratio**power, first_term, first_term + tail_term))
moments = pd.DataFrame(records, columns=["power", "moment", "first_term", "bound"])
assert (moments.moment <= moments.bound).all() and (moments.moment > moments.first_term).any()

axes = [plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2)]
style = {"markersize": 3, "alpha": 0.6, "linestyle": "", "marker": "."}
for ax, (_, rows), name in zip(axes, moments.groupby("power"), [r"\ell", r"\ell^2"], strict=True):
    ax.loglog(rows.moment, rows.moment / rows.first_term, color=PINK, label="control", **style)
    ax.loglog(rows.moment, rows.moment / rows.bound, color=BLUE, label="whole bound", **style)
    ax.axhline(1, color=BLACK, linestyle="--")
    ax.set(xlabel=rf"$E\,{name}$", ylabel="moment / bound")
    ax.tick_params(which="minor", labelleft=False)
    ax.legend(markerscale=3, loc="upper left")
page.display_figure(
    [ax.figure for ax in axes],
    "lemma_5_9",
    caption=f"Lemma 5.9 on {n_trials:,} random pairs. A moment is at most "
    f"{(moments.moment / moments.bound).max():.0%} of its bound. Without the term for $T$, the "
    f"bound fails in {(moments.moment > moments.first_term).mean():.0%} of the comparisons.",
    alt_text=[
        f"For the {name} moment, every ratio to the whole bound is below 1. The control's ratios "
        "exceed 1 when the moment is large."
        for name in ("first", "second")
    ],
)

# %% [markdown]
# ### Lemma 5.14: the density ratio is bounded below
#
# To use Lemma 5.9 we need a $\lambda$ for which $T$ is negligible.
#
# **Lemma 5.14.** For $\theta$ in $S$, large $n$ and some constants $C_3$ and $C_4$: if
# $\lVert x \rVert \le a_n$, then
#
# $$\frac{p_\theta(y, x)}{p_0(y, x)} \ge \lambda_n =
# C_3 \frac{\sigma_n^{2\beta}}{m^2}, \qquad (5.19)$$
#
# and otherwise
#
# $$\frac{p_\theta(y, x)}{p_0(y, x)} \ge
# \exp\Big({-\frac{8 \lVert x \rVert^2}{\sigma_{\min}^2}} - C_4 \log n\Big). \qquad (5.20)$$
#
# Inside the ball, every point is within two scales of a covering component of its own cell. That
# component has at least the minimum weight, and keeps at least half of it in the cell by
# Lemma 5.13. Since $p_0 \le \bar f$, this gives (5.19), with
# $1/C_3 = 8 e^2 (2\pi)^{d_c/2} \bar f$. Outside the ball, the normal tail of any one component
# gives (5.20). Assumption 4.2 carries both bounds over to the unbounded cells of a smoothed grid.
#
# The negative control is $\theta^*$ itself, whose covering components have weight zero.

# %% tags=["hide-input"]
# The maximum over x of f(x | y) exp(b x^2), where the cosine density is at most 1.9.
f_bar = np.max(1.9 * norm.pdf(0) * np.exp(b * centers**2 / (1 - 2 * b)) / normalizers)
records = []
for sigma_n in resolutions:
    mixture, radius = draw_from_neighborhood(sigma_n), compute_radius(sigma_n)
    x = np.linspace(-3 * radius, 3 * radius, 3001)
    log_ratios, control_log_ratios = (
        (compute_log_mixture(*theta, x) - compute_log_p0(x)).min(axis=0)
        for theta in (mixture, build_approximating_mixture(sigma_n))
    )
    C3 = 1 / (8 * np.e**2 * np.sqrt(2 * np.pi) * f_bar)
    log_lambda = np.log(C3 * sigma_n ** (2 * beta) / len(mixture[0]) ** 2)
    # In (5.20), log(1 / lambda_n) serves as C4 log n.
    log_bounds = log_lambda - 8 * (x / sigma_n) ** 2 * (np.abs(x) > radius)
    assert np.all(log_ratios >= log_bounds) and np.any(control_log_ratios < log_bounds)
    records.append((x, log_ratios, control_log_ratios, log_lambda))
log_lambdas = np.array([record[-1] for record in records])

x, log_ratios, control_log_ratios, log_lambda = records[1]
figure, ax = plt.subplots(figsize=(4.8, 3.3))
ax.plot(x, log_ratios, color=BLUE, label="in $S$")
ax.plot(x, control_log_ratios, ":", color=PINK, linewidth=2, label="control")
ax.axhline(log_lambda, color=BLACK, linestyle="--", label=r"$\log \lambda_n$")
ax.set(xlabel="$x$", ylabel=r"$\log(p_\theta / p_0)$", xlim=(-9, 9), ylim=(1.5 * log_lambda, 15))
ax.legend(loc="center")
page.display_figure(
    figure,
    "lemma_5_14",
    caption=f"Lemma 5.14 at $\\sigma_n$ = 1/{1 / resolutions[1]:.0f}, for the worst level of $y$. "
    "Where the lattice of $\\theta^*$ ends, the log ratio drops. In $S$ the covering components "
    "stop the drop above $\\log \\lambda_n$, and the ratio then rises because $p_0$ keeps falling.",
    alt_text="The log ratio is zero in the centre and dips on both sides, staying above the bound. "
    "The control falls steeply through the bound.",
)

# %% [markdown]
# ### Lemma 5.15: the neighbourhood is close in Kullback-Leibler divergence
#
# **Lemma 5.15.** For $\theta$ in $S$, large $n$ and some constant $A$, both $E\,\ell$ and
# $E\,\ell^2$ are at most $A\,\tilde\varepsilon_n^2$.
#
# This assembles the previous lemmas. Take $\lambda = \lambda_n$ in Lemma 5.9. By (5.19), $T$ lies
# outside the ball. There (5.20) makes $\ell^2$ at most of order
# $\lVert x \rVert^4/\sigma_{\min}^4$, and Lemma 5.10 with the Cauchy–Schwarz inequality gives
#
# $$E[\ell^2;\,T] \lesssim \sigma_n^{2\beta + \eta}. \qquad (4.30)$$
#
# By (4.27), the other term is of order $\sigma_n^{2\beta} \log^2(1/\lambda_n)$. Assumption 4.5
# gives $\log(1/\lambda_n)$ the order of $\log(1/\tilde\varepsilon_n)$, so this is of order
# $\tilde\varepsilon_n^2$. That is why $\sigma_n$ was defined with a logarithm. The constant $A$ is
# absorbed by a slightly larger power of $\log n$, so $S$ lies in $\mathcal K_n$.
#
# The negative control is again $\theta^*$.

# %% tags=["hide-input"]
# The solution of sigma_n^beta = rate / log(1 / rate).
squared_rates = np.exp(-2 * lambertw(resolutions**-beta).real)
axes = [plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2)]
for ax, moment, factor, name in zip(
    axes,
    ["first_moment", "second_moment"],
    compute_hellinger_factors(-log_lambdas),
    [r"\ell", r"\ell^2"],
    strict=True,
):
    ratios = worst[moment].div(squared_rates, axis=0)
    bound = factor * worst.hellinger["in S"] / squared_rates
    assert np.all(ratios["in S"] <= bound) and ratios["no covering"].iloc[-1] > bound.iloc[-1]
    assert bound.iloc[-1] <= bound.iloc[0]  # So A does not depend on the resolution.
    ax.loglog(ratios["no covering"], "s-", color=PINK, label="control")
    ax.loglog(bound, "--", color=BLACK, label="Lemma 5.9")
    ax.loglog(ratios["in S"], "o-", color=BLUE, label="in $S$")
    ax.set(xlabel=r"resolution $\sigma_n$", ylabel=rf"$E\,{name}\ /\ \tilde\varepsilon_n^2$")
    ax.legend()
hellinger_difference = np.abs(
    np.sqrt(worst.hellinger["no covering"] / worst.hellinger["in S"]) - 1
).max()
page.display_figure(
    [ax.figure for ax in axes],
    "lemma_5_15",
    caption=r"Lemma 5.15. In $S$, both moments stay within a constant multiple of "
    r"$\tilde\varepsilon_n^2$ as $\sigma_n \to 0$. The dashed line is the first term of Lemma 5.9. "
    "The control diverges, although its Hellinger distance differs from theirs by at most "
    f"{hellinger_difference:.2%}.",
    alt_text=[
        f"The scaled {name} moment stays below its bound at every resolution. The control's grows "
        "as the resolution gets finer."
        for name in ("first", "second")
    ],
)

# %% [markdown]
# ## Step 4: the prior mass of the neighbourhood
#
# ### Lemma 5.16: each parameter costs a logarithm
#
# **Lemma 5.16.** For large $n$ and some constant $C_6$,
#
# $$-\log \Pi(S) \le C_6\,N_J\,\tilde\varepsilon_n^{-b_J} (\log n)^{(2 + b_J)\,t_{J0}}.$$
#
# Up to logarithms, $S$ has $m = N_J\,\tilde\varepsilon_n^{-b_J}$ components. Each weight and each
# mean must fall in an interval whose length is a power of $1/n$, which adds a multiple of $\log n$
# to $-\log \Pi(S)$. The prior on $m$ adds $a_{10}\,m\,(\log m)^{\tau_1}$. The scales add only about
# $1/\sigma_j^*$ each, by condition (4.4).
#
# By the definition of the rate, $n\tilde\varepsilon_n^2$ is the same expression with $t$ in place
# of $t_{J0}$. So
#
# $$\frac{-\log \Pi(S)}{n\tilde\varepsilon_n^2} \lesssim (\log n)^{-(2 + b_J)(t - t_{J0})},$$
#
# which tends to zero because $t > t_{J0}$. **That proves Theorem 4.2**, and explains why it holds
# for every $C$. We evaluate the four terms for our prior, with the paper's bound on $K$. The
# negative control takes $t$ below $t_{J0}$. Logarithms converge so slowly that we follow the
# formulas to $n = 10^{300}$.


# %%
def compute_prior_costs(n, power):
    """Return the terms of an upper bound on -log Pi(S), divided by n times the squared rate."""
    rate = compute_rate(n, power)
    sigma_n = (rate / np.log(1 / rate)) ** (1 / beta)
    u, m = sigma_n ** (2 * beta), max(levels / sigma_n * np.log(1 / rate) ** 1.5, a)
    # For m >= a, the Dirichlet density is nowhere below its normalizing constant.
    log_dirichlet = gammaln(a) - m * gammaln(a / m)
    log_mean_density = norm.logpdf(1) + norm.logpdf(2 * compute_radius(sigma_n))
    inverse_scale = 1 / confining_scale(levels, sigma_n**beta)
    costs = {
        "means": -m * (log_mean_density + np.log(u) + np.log(sigma_n / levels)),
        "weights": -log_dirichlet - (m - 1) * (np.log(u / 2) - 2 * np.log(m)),
        "$m$": a10 * (m - 1) - np.log1p(-np.exp(-a10)),
        "scales": -log_gamma_mass(sigma_shape, sigma_rate, inverse_scale, np.inf)
        - log_gamma_mass(sigma_shape, sigma_rate, 1 / sigma_n, np.expm1(np.log1p(u) / 2)),
    }
    return pd.Series(costs) / (n * rate**2)


# %% tags=["hide-input"]
log10_sizes = np.geomspace(20, 300, 30)
costs, control_costs = (
    pd.DataFrame([compute_prior_costs(10**digits, power) for digits in log10_sizes], log10_sizes)
    for power in (t_tilde, t0 - margin)
)
total, control_total = costs.sum(axis=1), control_costs.sum(axis=1)
expected_exponent = -(2 + 1 / beta) * margin
exponent, control_exponent = (
    estimate_exponent(log10_sizes[-3:], values.iloc[-3:]) for values in (total, control_total)
)
assert abs(exponent - expected_exponent) < 0.2 and exponent < 0 < control_exponent

total_ax, term_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
total_ax.loglog(
    control_total, ":", color=PINK, linewidth=2, label=f"control: $t$ = {t0 - margin:.2f}"
)
total_ax.loglog(total, color=BLUE, label=f"$t$ = {t_tilde:.2f}")
total_ax.set(title="Total", ylabel=r"$-\log \Pi(S)\ /\ (n\tilde\varepsilon_n^2)$")
term_ax.loglog(costs, label=costs.columns)
term_ax.set(title=f"Its terms at $t$ = {t_tilde:.2f}")
for ax in (total_ax, term_ax):
    ax.set_xticks([20, 50, 100, 300], [f"$10^{{{digits}}}$" for digits in (20, 50, 100, 300)])
    ax.set_xticks([], minor=True)
    ax.set_xlabel("rows $n$")
total_ax.legend()
term_ax.legend(ncols=2, loc="lower left", handlelength=1, columnspacing=1)
page.display_figure(
    [total_ax.figure, term_ax.figure],
    "prior_mass",
    caption=r"Lemma 5.16 and Theorem 4.2. The horizontal axis is linear in $\log \log n$, so a "
    r"power of $\log n$ is a straight line.",
    alt_text=[
        "The total peaks and then falls with the sample size. The control rises.",
        "The means are the largest term, followed by the weights. The other two are far smaller.",
    ],
)
page.display_markdown(
    f"At the end of the range the total falls like $(\\log n)^{{{exponent:.2f}}}$, approaching the "
    f"lemma's exponent of ${expected_exponent:.2f}$. So it eventually drops below any $C$, though "
    f"slowly: it is {total.iloc[-1]:.2g} at $n = 10^{{300}}$. Almost all of it comes from the "
    "means and the weights."
)

# %% [markdown]
# ## Step 5: the sieve
#
# The sieve holds the mixtures with few components, bounded means and moderate scales:
#
# $$\begin{aligned} F_n = \{&m \le H,\ |\mu_{kj}| \le U, \\
# &\sigma_{lo} \le \sigma_j \le \sigma_{hi}\}. \end{aligned} \qquad (5.33)$$
#
# **Lemma 5.17** covers it by putting a grid on each parameter. By Lemma 5.4, a cover of the latent
# densities also covers the observed distributions, so the $N_j$ play no part. For
# $\sigma_{lo} \le 1$, the covering number at radius $\varepsilon < 1$ is at most
#
# $$\begin{aligned} &H \left\lceil \frac{12 U d}{\sigma_{lo}\,\varepsilon} \right\rceil^{Hd}
# \left\lceil \frac{15}{\varepsilon} \right\rceil^{H} \\ &\quad \times
# \left\lceil \frac{\log(\sigma_{hi}/\sigma_{lo})}{\log(1 + \varepsilon/(12 d))} \right\rceil^{d}.
# \end{aligned}$$
#
# The factors count the choices of $m$, the means, the weights and the scales. The prior probability
# outside the sieve is at most the sum of four tails: a mean too far out (4.7), too many components
# (4.5), a scale too small (4.2), or one too large (4.3).
#
# To test the cover, we round random mixtures to these grids, with $d = 1$, $\varepsilon = 0.1$ and
# $\sigma_{lo} = 0.001$. The negative control leaves $\sigma_{lo}$ out of the spacing of the means.


# %% tags=["hide-input"]
def round_to_grid(values, spacing):
    return spacing * np.round(values / spacing)


epsilon, sigma_low, edges = 0.1, 1e-3, [cell_edges(4000)]
records = []
for _ in range(n_trials):
    alpha, mu, sigma = rng.dirichlet(np.ones(3)), rng.random((3, 1)), sigma_low ** rng.random(1)
    grid_alpha = round_to_grid(alpha, epsilon / (3 * len(alpha)))
    grid_sigma = sigma_low * np.exp(
        round_to_grid(np.log(sigma / sigma_low), np.log1p(epsilon / 12))
    )
    tables = [
        mixture_table(grid_alpha / grid_alpha.sum(), round_to_grid(mu, spacing), grid_sigma, edges)
        for spacing in (sigma_low * epsilon / 6, epsilon / 6)
    ]
    records.append(total_variation(mixture_table(alpha, mu, sigma, edges), np.array(tables)))
max_distance, control_distance = np.max(records, axis=0)
assert max_distance <= epsilon < control_distance
page.display_markdown(
    f"On 4,000 levels, rounding moves each of {n_trials:,} mixtures by at most {max_distance:.3f} "
    f"in $d_{{TV}}$. The control moves one by {control_distance:.1f}."
)

# %% [markdown]
# **Lemma 5.18** says that (4.19) and (4.20) hold, for every $c_2$ and large $n$, with
# $H = n\varepsilon_n^2/\log n$ and, for our prior, $U = \sqrt n$, $\sigma_{lo} = 1/n$ and
# $\sigma_{hi} = e^n$. We evaluate both bounds. The negative controls show that $H$ has little
# freedom: one multiplies it by $\log n$, and the other uses $\tilde\varepsilon_n$ in place of
# $\varepsilon_n$.


# %% tags=["hide-input"]
def compute_sieve_ratios(n, H, d=2):
    """Return log(covering number) / (n eps^2) and -log Pi(outside the sieve) / (n eps_tilde^2)."""
    rate, U, log_sigma_low, log_sigma_high = compute_rate(n, t), np.sqrt(n), -np.log(n), n
    log_covering_number = (
        np.log(H)
        + H * d * np.log(np.ceil(12 * U * d / np.exp(log_sigma_low) / rate))
        + H * np.log(np.ceil(15 / rate))
        + d * np.log(np.ceil((log_sigma_high - log_sigma_low) / np.log1p(rate / (12 * d))))
    )
    scale_bounds = ScaleBounds(sigma_shape, sigma_rate)
    log_tails = [
        np.log(H**2 * d) - U**2 / 2,
        -a10 * (H - 1),
        np.log(d) + scale_bounds.log_upper_tail(np.exp(-2 * log_sigma_low)),
        np.log(d) + scale_bounds.log_lower_tail(-2 * log_sigma_high),
    ]
    return (
        log_covering_number / (n * rate**2),
        -logsumexp(log_tails) / (n * compute_rate(n, t_tilde) ** 2),
    )


sample_sizes = np.geomspace(1e20, 1e120, 51)
# Each power gives H = n eps^2 / log n for the rate with that power of log n.
(entropy, penalty), (control_entropy, _), (_, control_penalty) = (
    np.transpose(
        [compute_sieve_ratios(n, n * compute_rate(n, power) ** 2 / np.log(n)) for n in sample_sizes]
    )
    for power in (t, t + 1 / 2, t_tilde)
)
assert entropy[-1] / entropy[0] < 1.5 < control_entropy[-1] / control_entropy[0]
assert np.all(np.diff(penalty) > 0) and np.all(np.diff(control_penalty) < 0)

entropy_ax, penalty_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
for ax, values, control, label in [
    (entropy_ax, entropy, control_entropy, "control: larger $H$"),
    (penalty_ax, penalty, control_penalty, "control: smaller $H$"),
]:
    ax.loglog(sample_sizes, values, color=BLUE, label="Lemma 5.18")
    ax.loglog(sample_sizes, control, ":", color=PINK, linewidth=2, label=label)
    ax.set(xlabel="rows $n$", xticks=[1e20, 1e70, 1e120])
    ax.legend(loc="center right")
entropy_ax.set(title="Entropy (4.19)", ylabel=r"$\log \mathcal{N}_n\ /\ (n\varepsilon_n^2)$")
penalty_ax.set_title("Remaining mass (4.20)")
penalty_ax.set_ylabel(r"$-\log \Pi(F_n^c)\ /\ (n\tilde\varepsilon_n^2)$")
page.display_figure(
    [entropy_ax.figure, penalty_ax.figure],
    "sieve",
    caption="Lemma 5.18. The first ratio must stay bounded, and the second must diverge.",
    alt_text=[
        "The entropy ratio is constant. With a larger sieve it grows.",
        "The ratio for the remaining mass rises slowly. With a smaller sieve it falls.",
    ],
)
page.display_markdown(
    f"The entropy stays between {entropy.min():.1f} and {entropy.max():.1f} times "
    f"$n\\varepsilon_n^2$. The second ratio rises from {penalty[0]:.1f} to {penalty[-1]:.1f}, like "
    f"$(\\log n)^{{{2 * margin:g}}}$. A geometric prior on $m$ penalizes large mixtures too weakly "
    "for the smaller sieve, which is why Theorem 4.1 adds $(1 - \\tau_1)/2$ to $t$."
)

# %% [markdown]
# ## The argument in its literature
#
# - **The general theorem.** Ghosal, Ghosh and van der Vaart (2000) derive contraction rates from
#   prior mass and entropy. The paper uses the version with two rates in Ghosal and van der Vaart
#   (2001), whose entropy bounds for normal mixtures are the model for Lemma 5.17.
# - **Smooth densities.** The pattern of steps 2 to 4 is that of Ghosal and van der Vaart (2007).
#   Lemma 5.9 goes back to their Lemma 7, and the bound on the Dirichlet weights to their Lemma 10.
# - **Adaptation.** Rousseau (2010) and Kruijer, Rousseau and van der Vaart (2010) show that
#   mixtures adapt to unknown smoothness. Shen, Tokdar and Ghosal (2013) treat multivariate and
#   anisotropic densities. The paper takes (4.25) from them, and extends their tail bound to get
#   Lemma 5.10.
# - **Mixed data.** Norets and Pelenis (2012) prove consistency with latent variables. Canale and
#   Dunson (2015) derive contraction rates, which are not optimal.
#
# What is new here is the treatment of $J$. By Lemma 5.4 one could approximate the whole latent
# density, but that gives only the rate for $J = \emptyset$. Confining components to the cells of
# $J$ (Lemmas 5.11, 5.13 and 5.14) replaces the factor $\tilde\varepsilon_n^{-1/\beta_j}$ in the
# number of components by $N_j$, which is smaller on a coarse grid.
#
# ## The answer
#
# For every set $J$, about $N_J\,\varepsilon^{-b_J}$ components approximate the true distribution to
# within $\varepsilon$, and the prior charges a logarithmic factor for each. Against that, $n$ rows
# penalize an error of $\varepsilon$ by about $n\varepsilon^2$ in log likelihood. The posterior
# contracts where the two are equal, at $\varepsilon = (N_J/n)^{1/(2+b_J)}$ up to logarithms. One
# prior has enough mass for every $J$ and every smoothness at once, so the posterior attains the
# best of these rates, the lower bound $\Gamma_n$, without being told which it is.
#
# ## Exercises
#
# **Exercise 1.** Suppose that the prior on the scales were conjugate, so that a scale $\sigma_n$
# adds $1/\sigma_n^2$ to $-\log \Pi(S)$. Ignoring logarithms, what rate would this proof give in the
# running example?

# %% tags=["hide-input"]
page.display_solution(
    r"With $\sigma_n = \varepsilon^{1/\beta}$, the scale adds $\varepsilon^{-2/\beta}$, which "
    r"dominates the $N_J\,\varepsilon^{-1/\beta}$ of the components. Setting it equal to "
    r"$n\varepsilon^2$ gives $\varepsilon = n^{-\beta/(2\beta + 2)}$. The exponent is "
    f"{beta / (2 * beta + 2):.3f} instead of {beta / (2 * beta + 1):.3f}, as if there were a "
    "second continuous coordinate."
)

# %% [markdown]
# **Exercise 2.** Our $\theta^*$ weights each component by the true density. Why does that fail for
# $\beta > 2$, and how can the weights be corrected?
#
# <details><summary>Solution</summary>
#
# The mixture is close to the convolution $\phi_\sigma * f = f + \sigma^2 D^2 f/2 + \dots$,
# so its error is of order $\sigma^2$ however smooth $f$ is. This is the limit of any
# second-order kernel estimator. Use the weights $f - \sigma^2 D^2 f/2$ instead:
# the $\sigma^2$ terms cancel, and the
# error is of order $\sigma^\beta$ up to $\beta = 4$. Further terms go higher. The corrected weights
# can be negative where $D^2 f / f$ is large, and Assumption 4.4 makes that region negligible.
# The prior does not need to know the correction, because it has mass near every vector of weights.
#
# </details>
#
# **Exercise 3.** Let every coordinate be unsmoothed. Show that the set $T$ of Lemma 5.9 is empty,
# and derive the rate.
#
# <details><summary>Solution</summary>
#
# There is one component for each cell, so $m = N_J$. Each has a weight of at least
# $\sigma_n^{2\beta}/(2m^2)$ and keeps half of it in its cell, and $p_0 \le 1$. So
# $p_\theta/p_0 \ge \sigma_n^{2\beta}/(4m^2)$ in every cell, and for any smaller $\lambda$ the set
# $T$ is empty. This is (4.32). Each component adds a multiple of $\log n$ to $-\log \Pi(S)$ if
# $\tau_1 \le 1$, so $n\tilde\varepsilon_n^2$ must outgrow $N_J \log n$. That makes
# $\tilde\varepsilon_n$ equal to
# $\sqrt{N_J/n}\,(\log n)^t$ with $t > 1/2$, and the sieve adds $(1 - \tau_1)/2$ to the power. Up to
# the logarithm, this is the rate of the frequency estimator.
#
# </details>
#
# ## Limits
#
# - These are checks on a few examples, not a proof. Mixtures are drawn at random from $S$,
#   so they need not be its worst members. No example has a smoothed discrete coordinate,
#   so Assumption 4.2 is not exercised.
# - The paper's means along $J^c$ may shift by a power of $\tilde\varepsilon_n$ that is at most our
#   $u$. That changes only constants.
# - The narrow $\sigma_j^*$ on $J$ is a device of the proof. The posterior need not use it, and
#   [notebook 06](06_contraction_experiments.ipynb) shows what it does use.
# - As printed, (4.12) forces the envelope to be constant, and then (4.14) fails for every density
#   with unbounded support, including our example. Read (4.12) with a constant factor.
# - Lemma 5.8 gives smoothness on the cube only. A density that is bounded away from zero there and
#   vanishes outside is discontinuous, so it violates Assumption 4.3, contrary to the remark after
#   Corollary 4.1.
# - Corollary 4.1 needs the assumptions only at $J_*$, where $N_{J_*} \le n\Gamma_n^2$.
# - Lemma 5.17 understates $\Pi(m > H)$ when $\tau_1 = 0$. We use $e^{-a_{10}(H-1)}$.
#
# The [paper map](../docs/paper-map.md) lists the other misprints. None of them changes a rate.
#
# ## References
#
# Works other than the paper are cited, and described above, as it cites them.
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342.
# - Canale, A. and Dunson, D. B. (2015). Bayesian multivariate mixed-scale density estimation.
#   *Statistics and Its Interface* 8, 195–201.
# - Ghosal, S., Ghosh, J. K. and van der Vaart, A. W. (2000). Convergence rates of posterior
#   distributions. *Annals of Statistics* 28, 500–531.
# - Ghosal, S. and van der Vaart, A. W. (2001). Entropies and rates of convergence for maximum
#   likelihood and Bayes estimation for mixtures of normal densities. *Annals of Statistics* 29,
#   1233–1263.
# - Ghosal, S. and van der Vaart, A. W. (2007). Posterior convergence rates of Dirichlet mixtures at
#   smooth densities. *Annals of Statistics* 35, 697–723.
# - Kruijer, W., Rousseau, J. and van der Vaart, A. W. (2010). Adaptive Bayesian density estimation
#   with location-scale mixtures. *Electronic Journal of Statistics* 4, 1225–1257.
# - Norets, A. and Pelenis, J. (2012). Bayesian modeling of joint and conditional distributions.
#   *Journal of Econometrics* 168, 332–346.
# - Rousseau, J. (2010). Rates of convergence for the posterior distributions of mixtures of betas
#   and adaptive nonparametric estimation of the density. *Annals of Statistics* 38, 146–180.
# - Shen, W., Tokdar, S. T. and Ghosal, S. (2013). Adaptive Bayesian multivariate density estimation
#   with Dirichlet mixtures. *Biometrika* 100, 623–640.

# %% [markdown]
# Previous: [04 MCMC](04_mcmc.ipynb) ·
# Next: [06 Contraction experiments](06_contraction_experiments.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
