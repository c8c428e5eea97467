# %% [markdown]
# # What does it mean for a discrete distribution to be smooth?
#
# A discrete variable is a continuous one observed on a grid, and it is smooth when the latent
# density is.
#
# This notebook follows section 2 of [Norets and Pelenis (2018)](#References), with Lemmas 5.4, 5.6
# and 5.7. It defines the three things that every later notebook uses: the latent density, the
# distances between distributions, and a smoothness that may differ from column to column. It
# assumes only calculus and basic probability.

# %% tags=["parameters"]
seed = 1
# The smoothness of the two coordinates: positive, different, and not integers.
smoothness = [0.5, 1.5]
# Monte Carlo sizes: pairs of densities for Lemma 5.4, and points for the smoothness checks.
n_pairs = 30
n_points = 5000
out_dir = ""

# %% tags=["hide-input"]
from math import ceil, factorial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import norm

from mixdc.reporting.notebooks import page as nb
from mixdc.theory.cells import cell_edges, grid_points, mixture_table
from mixdc.theory.distances import hellinger, kullback_leibler, total_variation
from mixdc.theory.smoothness import derivative_orders, holder_quotients
from mixdc.theory.truths import CosineDensity

page = nb.Page("01_setting", out_dir)
rng = np.random.default_rng(seed)
BLACK, BLUE, PINK = nb.COLORS["truth"], nb.COLORS["mixdc"], nb.COLORS["other"]
assert len(set(smoothness)) == len(smoothness) == 2 and all(beta % 1 for beta in smoothness), (
    f"smoothness must hold two different non-integer values; got {smoothness}."
)

# %% [markdown]
# ## Grids, cells and latent densities
#
# The data are $n$ independent rows of $d$ columns, which we also call *coordinates*. The first
# $d_y$ coordinates, $y$, are discrete and ordered; the others, $x$, are continuous.
#
# Discrete coordinate $j$ has $N_j$ levels, which we put at $(k - 1/2)/N_j$ for
# $k = 1, \dots, N_j$. The *cell* of a level is the interval of width $1/N_j$ around it, except that
# the first cell extends to $-\infty$ and the last to $+\infty$. Write $A_y$ for the product of the
# cells of $y$.
#
# As in an ordered probit model, there is a *latent* point $z = (\tilde y, x)$ with density $f_0$,
# and we observe only the cell that contains $\tilde y$:
#
# $$p_0(y, x) = \int_{A_y} f_0(\tilde y, x)\,d\tilde y. \qquad (2.1)$$
#
# This $p_0$ is the distribution to be estimated. If every coordinate is discrete, it is a table of
# cell probabilities. Here is (2.1) for a mixture of two normals, in plain NumPy and with `mixdc`.

# %%
alpha, mu, sigma = np.array([0.6, 0.4]), np.array([[0.2, 0.3], [0.7, 0.7]]), np.array([0.14, 0.15])

cell_probabilities = {}
for N in (2, 6, 24):
    edges = np.r_[-np.inf, np.arange(1, N) / N, np.inf]
    latent_cdf = alpha @ norm.cdf(edges, mu[:, [0]], sigma[0])
    cell_probabilities[N] = np.diff(latent_cdf)
    assert np.allclose(cell_probabilities[N], mixture_table(alpha, mu, sigma, [cell_edges(N)]))

# %% tags=["hide-input"]
z = np.linspace(-0.25, 1.25, 601)
axes = [plt.subplots(figsize=(2.7, 2.3))[1] for _ in cell_probabilities]
for ax, (N, p0) in zip(axes, cell_probabilities.items(), strict=True):
    ax.bar(grid_points(N), N * p0, width=1 / N, color=BLUE, alpha=0.5)
    ax.plot(z, alpha @ norm.pdf(z, mu[:, [0]], sigma[0]), color=BLACK)
    ax.set(title=f"$N$ = {N}", xlabel=r"$\tilde y$", ylabel="density", ylim=(0, 1.9))
page.display_figure(
    [ax.figure for ax in axes],
    "grids",
    caption="One latent density (curve) on three grids. The area of a bar is a cell probability. "
    "The outer bars include the tails, so on the finest grid they stand above the curve.",
    alt_text=[
        "A bimodal density over two bars, which show neither mode.",
        "The same density over six bars, which show both modes roughly.",
        "The same density over 24 bars, which follow it closely except at the two ends.",
    ],
    is_cover=True,
)

# %% [markdown]
# With two levels the shape of $f_0$ is lost, and infinitely many densities give the same two
# numbers. So (2.1) restricts nothing by itself, and $f_0$ is not identified: we estimate $p_0$.
# With 24 levels, adjacent cells have similar probabilities, and a row in one is informative about
# the next. The paper covers both situations by letting $N_j$ grow with $n$. The table may then be
# **sparse**, with more cells than rows.
#
# With a continuous coordinate beside the discrete one, $p_0$ is one curve in $x$ for each level.

# %% tags=["hide-input"]
N, x_edges = 4, np.linspace(-0.25, 1.25, 151)
x = (x_edges[1:] + x_edges[:-1]) / 2
curves = mixture_table(alpha, mu, sigma, [cell_edges(N), x_edges]) / np.diff(x_edges)
latent_ax, observed_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
latent = mixture_table(alpha, mu, sigma, [x_edges, x_edges])
latent_ax.contour(x, x, latent.T, levels=7, colors=BLACK, linewidths=0.8)
edges = np.clip(cell_edges(N), -0.25, 1.25)
for k, color in enumerate(plt.cm.viridis(np.linspace(0, 0.85, N))):
    latent_ax.axvspan(edges[k], edges[k + 1], color=color, alpha=0.2, linewidth=0)
    observed_ax.plot(curves[k], x, color=color, label=f"$y$ = {2 * k + 1}/{2 * N}")
latent_ax.set(xlabel=r"$\tilde y$", ylabel="$x$", title="Latent density and four cells")
observed_ax.set(
    xlabel="$p_0(y, x)$", ylabel="$x$", title="Observed distribution", ylim=(-0.25, 1.25)
)
observed_ax.legend(loc="upper right")
page.display_figure(
    [latent_ax.figure, observed_ax.figure],
    "mixed",
    caption="A mixed distribution. Each observed curve is the latent density integrated across "
    "the cell of the same colour. Its area is the probability of that level.",
    alt_text=[
        "Contours of a density with two modes, cut into four vertical strips.",
        "Four curves in x, one per strip. Low levels peak near x = 0.3, and high ones near 0.7.",
    ],
)

# %% [markdown]
# ## Distances
#
# The total variation distance, the Hellinger distance and the Kullback-Leibler divergence each sum
# over $y$ and integrate over $x$:
#
# $$d_{TV}(p, q) = \sum_y \int |p - q|\,dx,$$
#
# $$d_H^2(p, q) = \sum_y \int (\sqrt p - \sqrt q)^2\,dx,$$
#
# $$KL(p \,\|\, q) = \sum_y \int p \log\frac{p}{q}\,dx.$$
#
# **As in the paper, $d_{TV}$ is the full $L_1$ distance.** It is at most 2, and it is twice the
# largest error in the probability of any event. Results are stated in $d_{TV}$ and partly proved in
# $d_H$, which is possible because $d_H^2 \le d_{TV} \le 2\,d_H$.
#
# ### Lemma 5.4: discretization never increases a distance
#
# Let $p_1$ and $p_2$ come from latent densities $f_1$ and $f_2$. Within a cell, positive and
# negative differences can cancel. This gives the *data processing inequalities* (5.12) to (5.14):
#
# $$d_{TV}(p_1, p_2) \le d_{TV}(f_1, f_2),$$
#
# $$d_H(p_1, p_2) \le d_H(f_1, f_2),$$
#
# $$KL(p_1 \,\|\, p_2) \le KL(f_1 \,\|\, f_2).$$
#
# Also, a ratio of integrals lies between the extremes of the ratio:
#
# $$\inf_{A_y} \frac{f_1}{f_2} \le \frac{p_1}{p_2} \le \sup_{A_y} \frac{f_1}{f_2}. \qquad (5.15)$$
#
# We test these on random pairs of normal mixtures. A test that cannot fail shows nothing, so the
# checks in these notebooks are also run on a *negative control*, an input that should fail them.
# Here it is a plausible shortcut: evaluate the density at each level and normalize, instead of
# integrating over the cell.

# %% tags=["hide-input"]
latent_grid = 7 * grid_points(7 * 1024) - 3  # Its bins subdivide the cells of every grid below.
level_counts = 2 ** np.arange(1, 7)
distances = {"$d_{TV}$": total_variation, "$d_H$": hellinger, "$KL$": kullback_leibler}


def draw_latent_density():
    """Return the probabilities of a random normal mixture on `latent_grid`."""
    means, scale = rng.random((3, 1)), rng.uniform(0.15, 0.3)
    density = rng.dirichlet(np.ones(3)) @ norm.pdf(latent_grid, means, scale)
    return density / density.sum()


def integrate_over_cells(f, N):
    return np.bincount(np.searchsorted(cell_edges(N), latent_grid) - 1, weights=f)


def evaluate_at_levels(f, N):
    density = np.interp(grid_points(N), latent_grid, f)
    return density / density.sum()


def compute_distance_ratios(discretize):
    """Return discretized over latent distance, with shape (distance, pair, grid)."""
    ratios = np.empty((len(distances), n_pairs, len(level_counts)))
    for i, pair, k in np.ndindex(ratios.shape):
        distance, (f1, f2), N = list(distances.values())[i], pairs[pair], level_counts[k]
        ratios[i, pair, k] = distance(discretize(f1, N), discretize(f2, N)) / distance(f1, f2)
    return ratios


def satisfies_ratio_bounds(discretize, N=4):
    """Return whether (5.15) holds for every pair."""
    cell_indices = np.searchsorted(cell_edges(N), latent_grid)
    for f1, f2 in pairs:
        latent_ratios = pd.Series(f1 / f2).groupby(cell_indices)
        ratios = discretize(f1, N) / discretize(f2, N)
        if np.any((ratios < latent_ratios.min()) | (ratios > latent_ratios.max())):
            return False
    return True


pairs = [(draw_latent_density(), draw_latent_density()) for _ in range(n_pairs)]

# %%
ratios = compute_distance_ratios(integrate_over_cells)
control_ratios = compute_distance_ratios(evaluate_at_levels)
assert ratios.max() <= 1 + 1e-9 < control_ratios.max()
assert satisfies_ratio_bounds(integrate_over_cells)
assert not satisfies_ratio_bounds(evaluate_at_levels)

# %% tags=["hide-input"]
axes = [plt.subplots(figsize=(2.7, 2.5))[1] for _ in distances]
for ax, name, lines in zip(axes, distances, ratios, strict=True):
    ax.semilogx(level_counts, lines.T, color=BLUE, alpha=min(1, 8 / n_pairs), linewidth=0.9, base=2)
    ax.axhline(1, color=BLACK, linestyle="--")
    ax.set(title=name, xlabel="levels $N$", ylabel="discretized / latent", ylim=(0, 1.05))
    ax.set_xticks(level_counts, level_counts)
page.display_figure(
    [ax.figure for ax in axes],
    "lemma_5_4",
    caption=f"Lemma 5.4 on {n_pairs} random pairs. Each line is the distance between two "
    "discretized distributions, divided by the distance between their latent densities.",
    alt_text=[
        f"Ratios for {name} rise with the number of levels and never exceed 1."
        for name in ("total variation", "Hellinger distance", "Kullback-Leibler divergence")
    ],
)
page.display_markdown(
    f"No ratio exceeds 1. The median pair retains {np.median(ratios[0, :, 0]):.0%} of its "
    f"$d_{{TV}}$ on two levels and {np.median(ratios[0, :, -1]):.0%} on {level_counts[-1]}. A line "
    "can level off below 1, because the tails outside $[0, 1]$ are never subdivided. The negative "
    f"control violates the inequalities in {np.mean(control_ratios > 1):.0%} of the comparisons."
)

# %% [markdown]
# For an **upper** bound on the error the lemma helps: it is enough to approximate the latent
# density. For a **lower** bound it is an obstacle: two latent densities that are far apart may give
# the same $p_0$. So [notebook 02](02_lower_bounds.ipynb) has to align its construction with the
# cells.
#
# ## Smoothness in one coordinate
#
# For $\beta \le 1$, a function is *$\beta$-Hölder*, or $\beta$-smooth, if an increment $\Delta$
# changes it by at most $L|\Delta|^\beta$, for a constant $L$. For larger $\beta$, let $k$ be the
# largest integer strictly below $\beta$, and require the derivative $f^{(k)}$ to be
# $(\beta - k)$-Hölder.
#
# Our experiments use Weierstrass-type densities on $[0, 1]$, whose smoothness is known exactly.
# Each doubling of the frequency multiplies the amplitude by $2^{-\beta}$:
#
# $$f_\beta(z) = 1 + c_\beta \sum_{l \ge 0} 2^{-l\beta} \cos(2^l \pi z),$$
#
# where $c_\beta = 0.9\,(1 - 2^{-\beta})$ keeps the density above 0.1. We estimate the exponent from
# the *modulus of continuity* of $f^{(k)}$: its largest change over an increment $\Delta$.

# %%
factors = [CosineDensity(beta, octaves=30) for beta in smoothness]
increments, points = np.geomspace(1e-6, 1e-1, 11), rng.random(n_points)
estimates = []
for f in factors:
    k = ceil(f.beta) - 1
    modulus = np.array([np.abs(f.pdf(points + h, k) - f.pdf(points, k)).max() for h in increments])
    slope = np.polyfit(np.log(increments), np.log(modulus), 1)[0]
    assert abs(k + slope - f.beta) < 0.15
    estimates.append((k, modulus, slope))

# %% tags=["hide-input"]
density_ax, modulus_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
z = grid_points(2000)
for f, (k, modulus, _), color in zip(factors, estimates, [BLUE, PINK], strict=True):
    density_ax.plot(z, f.pdf(z), color=color, linewidth=1, label=rf"$\beta$ = {f.beta}")
    modulus_ax.loglog(
        increments, modulus, "o", color=color, label=rf"$\beta$ = {f.beta}, $k$ = {k}"
    )
    modulus_ax.loglog(increments, modulus[5] * (increments / 10**-3.5) ** (f.beta - k), color=color)
density_ax.set(xlabel="$z$", ylabel=r"$f_\beta(z)$", title="Two densities")
modulus_ax.set(xlabel=r"increment $\Delta$", ylabel="largest change in $f^{(k)}$")
modulus_ax.set_title("Modulus of continuity")
density_ax.legend()
modulus_ax.legend()
page.display_figure(
    [density_ax.figure, modulus_ax.figure],
    "one_coordinate",
    caption=r"Densities of known smoothness. The dots are measured, and the lines have slope "
    r"$\beta - k$.",
    alt_text=[
        "Two densities on the unit interval. The one with the smaller beta is more jagged.",
        "On log axes, each measured modulus of continuity lies along a straight line.",
    ],
)
page.display_markdown(
    "The fitted slopes give a smoothness of "
    + nb.format_list(f"{k + slope:.2f}" for k, _, slope in estimates)
    + ". So each density is as smooth as its $\\beta$ says, and no smoother."
)

# %% [markdown]
# ## Anisotropic smoothness
#
# The distribution of earnings may vary gently with age and abruptly with years of schooling. So
# each coordinate gets its own $\beta_j$, and the smoothness is *anisotropic*. A derivative in
# coordinate $j$ has weight $1/\beta_j$, and the mixed derivative $D^k f$, with multi-index
# $k = (k_1, \dots, k_d)$, has the weighted order
#
# $$s(k) = \sum_j k_j / \beta_j.$$
#
# **Definition 2.1.** A function is in the anisotropic Hölder class $C^{\beta, L}$ if, for every $k$
# with $s(k) < 1$,
#
# $$\begin{aligned} &|D^k f(z + \Delta) - D^k f(z)| \\
# &\quad \le L \sum_j |\Delta_j|^{\beta_j (1 - s(k))}, \end{aligned} \qquad (2.2)$$
#
# where $\Delta$ moves only the coordinates in which no further derivative is required, those with
# $s(k) + 1/\beta_j \ge 1$. In one dimension the exponent is $\beta - k$, as before. The paper also
# lets $L$ be a function of $z$ and $\Delta$, the *envelope*, to allow unbounded support.

# %% tags=["hide-input"]
density_ax, order_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
z = grid_points(300)
image = density_ax.imshow(
    np.outer(factors[1].pdf(z), factors[0].pdf(z)), origin="lower", extent=(0, 1, 0, 1), cmap="mako"
)
density_ax.figure.colorbar(image, label="density")
density_ax.set(xlabel="$z_1$", ylabel="$z_2$", title=rf"$f_0$ with $\beta$ = {tuple(smoothness)}")
for k, weighted_order in derivative_orders([3.5, 2.5]).items():
    order_ax.plot(*k, "o", color=BLUE)
    order_ax.annotate(f"{float(weighted_order):.2f}", k, (-22, -13), textcoords="offset points")
order_ax.plot([3.5, 0], [0, 2.5], color=BLACK, label="$s(k) = 1$")
order_ax.set(xlabel="$k_1$", ylabel="$k_2$", xticks=range(4), yticks=range(3))
order_ax.set(xlim=(-0.6, 3.7), ylim=(-0.35, 2.6), title=r"$s(k)$ for $\beta$ = (3.5, 2.5)")
order_ax.legend()
page.display_figure(
    [density_ax.figure, order_ax.figure],
    "anisotropy",
    caption=r"The first panel is the product $f_0(z) = f_{\beta_1}(z_1)\,f_{\beta_2}(z_2)$, whose "
    "streaks come from the rougher coordinate. The second shows, for a smoother class, the "
    "derivatives that must exist: the lattice points under the line.",
    alt_text=[
        "A heat map that varies abruptly along one axis and gently along the other.",
        "Eight multi-indices lie below the line where the weighted order equals 1.",
    ],
)

# %% [markdown]
# If $f_0$ is in the class, the $L$ that (2.2) requires stays bounded as the increments shrink. If
# we overstate the smoothness, which is our negative control, it diverges. The table gives the
# largest $L$ required at random points, for increments of each size.


# %% tags=["hide-input"]
def evaluate_f0(z, k=(0, 0)):
    return factors[0].pdf(z[:, 0], k[0]) * factors[1].pdf(z[:, 1], k[1])


def estimate_holder_constant(beta, increment_size):
    z, delta = rng.random((n_points, 2)), increment_size * rng.uniform(0.5, 1, (n_points, 2))
    return max(
        quotient.max() for quotient in holder_quotients(evaluate_f0, beta, z, delta).values()
    )


classes = {"true": smoothness, "overstated": [round(beta + 0.3, 6) for beta in smoothness]}
sizes = increments[::-2]
constants = pd.DataFrame(
    {
        f"L, {name} β = {tuple(beta)}": [estimate_holder_constant(beta, size) for size in sizes]
        for name, beta in classes.items()
    },
    index=pd.Index([f"{size:f}".rstrip("0") for size in sizes], name="increment"),
)
true_growth, control_growth = constants.iloc[-1] / constants.iloc[1]
assert true_growth < 3 < control_growth

page.display_table(constants.reset_index(), "holder_constants", digits=3)
page.display_markdown(
    f"As the increment shrinks from {constants.index[1]} to {constants.index[-1]}, $L$ is "
    f"multiplied by {true_growth:.1f} under the true smoothness, and by {control_growth:.0f} under "
    "the overstated one."
)

# %% [markdown]
# ## The Taylor remainder
#
# Definition 2.1 is designed to give a Taylor expansion with a small remainder, which is what bounds
# the bias of a smoothing estimator.
#
# **Lemma 5.6.** A function in the class is close to its Taylor polynomial over the same
# multi-indices:
#
# $$f(z + \Delta) = \sum_{s(k) < 1} \frac{\Delta^k}{k!}\,D^k f(z) + R,$$
#
# $$|R| \lesssim L \sum_j |\Delta_j|^{\beta_j}.$$
#
# Here $\Delta^k/k!$ is short for $\prod_j \Delta_j^{k_j}/k_j!$, and $\lesssim$ means "at most a
# constant times". A normal kernel with bandwidths $\sigma_j$ averages over increments
# $\Delta_j \sim N(0, \sigma_j^2)$, so coordinate $j$ adds about $\sigma_j^{\beta_j}$ to the
# remainder.
#
# **Lemma 5.7.** For a target bias $u$, take $\sigma_j = u^{1/\beta_j}$. Then every coordinate adds
# the same amount, and $E|R| \lesssim L u$.
#
# The negative control uses one bandwidth for both coordinates, the one that suits the smoother.


# %%
def compute_mean_remainder(bandwidths):
    z, delta = rng.random((n_points, 2)), rng.normal(0, bandwidths, (n_points, 2))
    polynomial = sum(
        evaluate_f0(z, k) * np.prod(delta**k, axis=1) / (factorial(k[0]) * factorial(k[1]))
        for k in derivative_orders(smoothness)
    )
    return np.abs(evaluate_f0(z + delta) - polynomial).mean()


biases = np.geomspace(1e-4, 1e-2, 5)
anisotropic = np.array([compute_mean_remainder(u ** (1 / np.array(smoothness))) for u in biases])
isotropic = np.array([compute_mean_remainder(u ** (1 / max(smoothness))) for u in biases])
# E|R| / u is constant to within a factor 1.5 only with a bandwidth for each coordinate.
assert np.ptp(np.log(anisotropic / biases)) < np.log(1.5) < np.ptp(np.log(isotropic / biases))

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(4.8, 3.2))
ax.loglog(biases, isotropic, "s-", color=PINK, label="one bandwidth")
ax.loglog(biases, anisotropic, "o-", color=BLUE, label=r"$\sigma_j = u^{1/\beta_j}$")
ax.loglog(biases, biases, "--", color=BLACK, label="$u$")
ax.set(xlabel="target bias $u$", ylabel="mean remainder $E|R|$")
ax.legend()
page.display_figure(
    figure,
    "taylor_remainder",
    caption="Lemma 5.7. The mean Taylor remainder is proportional to $u$ only if each bandwidth "
    "matches the smoothness of its coordinate.",
    alt_text="On log axes, the remainder with matched bandwidths is parallel to the line u. With "
    "one bandwidth it is larger and falls more slowly.",
)
page.display_markdown(
    f"With matched bandwidths, $E|R|/u$ stays between {(anisotropic / biases).min():.2f} and "
    f"{(anisotropic / biases).max():.2f} while $u$ falls a hundredfold. With one bandwidth, the "
    "rougher coordinate dominates, and the remainder at the smallest $u$ is "
    f"{isotropic[0] / anisotropic[0]:,.0f} times as large."
)

# %% [markdown]
# ## The answer
#
# A discrete distribution is smooth when it is the integral, over the cells of a grid, of a latent
# density in a Hölder class. On a fixed grid this says little, but it restricts more and more as the
# grid gets finer. Each coordinate has its own smoothness $\beta_j$, so the model of
# [notebook 03](03_prior.ipynb) has one scale $\sigma_j$ for each.
#
# Smoothness also sets the rate. A bias of $u$ needs kernels of volume $\prod_j \sigma_j = u^{b}$,
# with $b = \sum_j 1/\beta_j$. About $u^{-b}$ of them cover the unit cube, and estimating that many
# weights gives a sampling error of $\sqrt{u^{-b}/n}$. Bias and sampling error balance at
# $u = n^{-1/(2+b)}$. [Notebook 02](02_lower_bounds.ipynb) asks what changes when a grid has fewer
# cells than that calculation has kernels.
#
# ## Exercises
#
# **Exercise 1.** Find a latent density on $[0, 1]$ that is not uniform, yet gives equal
# probabilities to all $N$ cells. How far from the uniform can such a density be, if it must be
# $\beta$-Hölder with $\beta \le 1$?
#
# <details><summary>Solution</summary>
#
# Take $f(z) = 1 + c \cos(2\pi N z)$ with $0 < c \le 1$. Each cell holds one full period, so the
# cell probabilities are $1/N$, while $d_{TV}(f, 1) = 2c/\pi$.
#
# In general, $f$ is continuous with mean 1 on each cell, so it equals 1 somewhere in each. The
# Hölder condition then gives $|f - 1| \le L N^{-\beta}$. A grid can hide a difference of order
# $N^{-\beta}$ and no more. The same quantity decides in notebook 02 whether to smooth a coordinate.
#
# </details>
#
# **Exercise 2.** For $\beta = (2, 3)$, list the multi-indices with $s(k) < 1$. What does (2.2)
# require of $D^{(1,1)} f$?
#
# <details><summary>Solution</summary>
#
# We need $k_1/2 + k_2/3 < 1$, which gives $(0,0)$, $(0,1)$, $(0,2)$, $(1,0)$ and $(1,1)$; compare
# `derivative_orders([2, 3])`. For $k = (1,1)$, $s(k) = 5/6$, so neither coordinate allows another
# derivative and both may move. The bound is $L\,(|\Delta_1|^{1/3} + |\Delta_2|^{1/2})$.
#
# </details>
#
# **Exercise 3.** Repeat the balance of bias and sampling error for an estimator that must use one
# bandwidth $\sigma$ in all $d$ coordinates. What does the restriction cost in our example?

# %% tags=["hide-input"]
anisotropic_exponent = 1 / (2 + sum(1 / beta for beta in smoothness))
isotropic_exponent = 1 / (2 + len(smoothness) / min(smoothness))
page.display_solution(
    r"The bias is $\sigma^{\beta_{\min}}$, set by the roughest coordinate, and the sampling error "
    r"is $\sqrt{\sigma^{-d}/n}$. They balance at $n^{-1/(2 + d/\beta_{\min})}$. Here the exponent "
    f"falls from {anisotropic_exponent:.3f} to {isotropic_exponent:.3f}. Halving the error then "
    f"takes {2 ** (1 / isotropic_exponent):,.0f} times as many rows, instead of "
    f"{2 ** (1 / anisotropic_exponent):,.0f} times."
)

# %% [markdown]
# ## Limits
#
# - Smoothness needs an order. It says nothing about nominal variables, such as a region.
# - The series for $f_\beta$ stops at $l = 30$, so it is rough only down to increments of about
#   $10^{-9}$. At an integer $\beta$ it misses the class by a logarithmic factor.
# - Increments that leave $[0, 1]$ use the periodic series. As a density on the whole line,
#   $f_\beta$ is discontinuous at 0 and 1; [notebook 06](06_contraction_experiments.ipynb) tapers it
#   there.
#
# ## References
#
# Works other than the paper are cited as it cites them.
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342.
# - Albert, J. H. and Chib, S. (1993). Bayesian analysis of binary and polychotomous response data.
#   *Journal of the American Statistical Association* 88, 669–679. Latent variables for discrete
#   data.
# - Hall, P. and Titterington, D. M. (1987). On smoothing sparse multinomial data. *Australian
#   Journal of Statistics* 29, 19–37. Grids that grow with $n$.
# - Shen, W., Tokdar, S. T. and Ghosal, S. (2013). Adaptive Bayesian multivariate density estimation
#   with Dirichlet mixtures. *Biometrika* 100, 623–640. A related anisotropic class, which is more
#   restrictive on a bounded support.

# %% [markdown]
# Previous: [00 Start here](00_start_here.ipynb) ·
# Next: [02 Lower bounds](02_lower_bounds.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
