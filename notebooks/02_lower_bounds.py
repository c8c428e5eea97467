# %% [markdown]
# # How fast can any estimator learn a mixed distribution?
#
# In the worst case, no estimator beats the best choice, column by column, between using the
# frequencies of the levels and smoothing over them.
#
# This notebook follows sections 3 and 5.1 of [Norets and Pelenis (2018)](#References), in the
# notation of [notebook 01](01_setting.ipynb). We compute the minimax rate, map where smoothing
# pays, and recover three classical results. Then we construct the distributions that make the
# problem hard, and check each lemma of the proof on them.

# %% tags=["parameters"]
seed = 1
# The running example has two coordinates. Give one entry of `levels` for each discrete one.
n_rows = 10000
levels = [7, 100]
smoothness = [0.5, 1.5]
# The lemmas are also checked on these, each as [n, levels, smoothness].
other_cases = [[100000, [1000], [1]], [10000, [4], [1, 2]]]
# Monte Carlo sizes, and the number of pixels along each side of a phase diagram.
n_random_cases = 200
n_points = 5000
resolution = 40
out_dir = ""

# %% tags=["hide-input"]
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from scipy.spatial.distance import pdist

from mixdc import minimax_rate
from mixdc.reporting.notebooks import page as nb
from mixdc.theory import lower_bound
from mixdc.theory.cells import grid_points
from mixdc.theory.distances import kullback_leibler, total_variation
from mixdc.theory.rates import subset_rate
from mixdc.theory.smoothness import derivative_orders, holder_quotients
from mixdc.theory.truths import CosineDensity

page = nb.Page("02_lower_bounds", out_dir)
rng = np.random.default_rng(seed)
BLACK, BLUE, PINK = nb.COLORS["truth"], nb.COLORS["mixdc"], nb.COLORS["other"]
assert len(smoothness) == 2, f"smoothness must have two entries; got {smoothness}."


def format_set(J):
    return "{" + ", ".join(str(j + 1) for j in J) + "}" if J else "∅"


def format_vector(values):
    return "(" + ", ".join(f"{value:g}" for value in values) + ")"


# %% [markdown]
# ## Frequencies or smoothing?
#
# Take one discrete coordinate with $N$ levels, and $n$ rows. The *frequency estimator* gives each
# level its fraction of the rows. It is unbiased, and its error in $d_{TV}$ is of order
# $\sqrt{N/n}$. A *smoothing* estimator pools adjacent levels over a bandwidth $h$. For a
# $\beta$-smooth distribution its bias is of order $h^\beta$ and its sampling error $\sqrt{1/(nh)}$.
# The best $h$ gives $n^{-\beta/(2\beta+1)}$, whatever $N$ is.
#
# We simulate both, for $\beta = 1/2$. The smoother is a histogram with $n^{1/(2\beta+1)}$ bins.

# %%
n, bin_count, level_counts = 4096, 64, 2 ** np.arange(2, 13)
errors = {"frequencies": [], "histogram": []}
for N in level_counts:
    p0 = CosineDensity(0.5).cell_masses(N)
    frequencies = rng.multinomial(n, p0, size=50) / n
    width = max(N // bin_count, 1)  # Levels per bin.
    histogram = frequencies.reshape(50, -1, width).mean(axis=2).repeat(width, axis=1)
    errors["frequencies"].append(total_variation(p0, frequencies).mean())
    errors["histogram"].append(total_variation(p0, histogram).mean())

# Only the histogram stays within a constant factor of the smaller of the two rates.
smaller_rate = np.minimum(np.sqrt(level_counts / n), n**-0.25)
assert max(errors["histogram"] / smaller_rate) < 1.5 < max(errors["frequencies"] / smaller_rate)

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(4.8, 3.2))
ax.loglog(level_counts, smaller_rate, color=BLACK, label="the smaller rate")
ax.loglog(
    level_counts, errors["frequencies"], "s", color=nb.COLORS["frequencies"], label="frequencies"
)
ax.loglog(level_counts, errors["histogram"], "o", color=BLUE, markersize=4, label="histogram")
ax.set(xlabel="levels $N$", ylabel="mean error in $d_{TV}$")
ax.set_yticks([0.03, 0.1, 0.3], ["0.03", "0.1", "0.3"])
ax.tick_params(which="minor", labelleft=False)
ax.legend()
page.display_figure(
    figure,
    "one_coordinate",
    caption=f"Errors at $n$ = {n:,}. Up to {bin_count} levels, a bin is no wider than a cell and "
    "the two estimators coincide. Beyond that, only the frequency estimator gets worse.",
    alt_text="On log axes, both errors rise with the number of levels up to 64. The histogram's "
    "then stays constant, while the frequency estimator's keeps rising.",
)

# %% [markdown]
# ## The minimax rate
#
# With several coordinates we choose for each one. Let $J$ be the discrete coordinates that we leave
# *unsmoothed*, and $N_J = \prod_{j \in J} N_j$ their number of cells. Let
# $b_J = \sum_{j \notin J} 1/\beta_j$ sum over all the others, continuous ones included; the paper
# writes $1/\beta_{J^c}$ for it. Each of the $N_J$ cells then poses a smoothing problem with about
# $n/N_J$ rows, which by notebook 01 has the rate $(N_J/n)^{1/(2+b_J)}$.
#
# The theorem says that no estimator does better than the best $J$. It concerns the class of all
# distributions that have a smooth latent density $f$:
#
# $$\mathcal P = \Big\{p = \int_{A_y} f\,d\tilde y : f \in C^{\beta, L}\Big\}. \qquad (3.1)$$
#
# **Theorem 3.1.** Define
#
# $$\Gamma_n = \min_J \left(\frac{N_J}{n}\right)^{1/(2+b_J)}. \qquad (3.2)$$
#
# There are positive constants $c_1$ and $c_2$ such that, with the infimum over all estimators
# $\hat p$,
#
# $$\inf_{\hat p}\ \sup_{p \in \mathcal P}\ P\big(d_{TV}(\hat p, p) \ge c_1 \Gamma_n\big) \ge c_2.$$
#
# This is a *minimax lower bound*: every estimator errs by $c_1 \Gamma_n$, with probability at
# least $c_2$, at some distribution in the class. We write $J_*$ for the best $J$. The text
# numbers coordinates from 1, and the code from 0.


# %%
def list_subsets(d_y):
    return [J for size in range(d_y + 1) for J in combinations(range(d_y), size)]


def compute_all_rates(n, N, beta):
    """Return the term of (3.2) for every set J."""
    rates = {}
    for J in list_subsets(len(N)):
        N_J = np.prod([float(N[j]) for j in J])
        b_J = sum(1 / beta_j for j, beta_j in enumerate(beta) if j not in J)
        rates[J] = (N_J / n) ** (1 / (2 + b_J))
    return rates


rates = compute_all_rates(n_rows, levels, smoothness)
best = minimax_rate(n_rows, levels, smoothness)
assert np.isclose(best.rate, min(rates.values())) and np.isclose(best.rate, rates[best.unsmoothed])

# %% tags=["hide-input"]
page.display_markdown(
    f"Our running example has $n$ = {n_rows:,} rows, $N$ = {format_vector(levels)} levels and "
    f"smoothness $\\beta$ = {format_vector(smoothness)}. The best set is $J_*$ = "
    f"{format_set(best.unsmoothed)}, with $\\Gamma_n$ = {best.rate:.4f}. The worst has "
    f"{max(rates.values()) / best.rate:.1f} times that rate."
)
page.display_table(
    pd.DataFrame({"unsmoothed set J": map(format_set, rates), "rate": rates.values()}), "subsets"
)

# %% [markdown]
# ## The threshold rule
#
# The minimum in (3.2) runs over $2^{d_y}$ sets. A rule that is not in the paper avoids the search.
# Put $v = \log(1/\text{rate})$. The rate of $J$ solves $2v + \log N_J + b_J v = \log n$. Each left
# side increases in $v$, so the largest root is the root of their minimum. With $N_j = \infty$ for a
# continuous coordinate, that is
#
# $$2v + \sum_j \min\Big(\log N_j, \frac{v}{\beta_j}\Big) = \log n.$$
#
# Coordinate $j$ is unsmoothed when its minimum is $\log N_j$. Hence
#
# $$j \in J_* \iff N_j^{-\beta_j} \ge \Gamma_n.$$
#
# Here $N_j^{-\beta_j}$ is the order of the bias from pooling two adjacent levels. **Leave a
# coordinate unsmoothed when that bias alone is as large as the attainable error.**
# `mixdc.minimax_rate` sorts the coordinates by this bias and adds them to $J$ while the rule holds.
#
# We compare it with exhaustive search. The negative control decides for each coordinate as if it
# were the only one.

# %% tags=["hide-input"]
is_optimal = {"threshold rule": [], "control": []}
for _ in range(n_random_cases):
    d_y, d_x = rng.integers(1, 7), rng.integers(3)
    n, N, beta = 10 ** rng.uniform(1, 9), rng.integers(2, 200, d_y), rng.uniform(0.1, 4, d_y + d_x)
    smallest = min(compute_all_rates(n, N, beta).values())
    separate_choice = np.flatnonzero(N <= n ** (1 / (2 * beta[:d_y] + 1)))
    is_optimal["threshold rule"].append(np.isclose(minimax_rate(n, N, beta).rate / smallest, 1))
    is_optimal["control"].append(np.isclose(subset_rate(n, N, beta, separate_choice) / smallest, 1))
assert all(is_optimal["threshold rule"]) and not all(is_optimal["control"])
page.display_markdown(
    f"The rule finds the minimum in all {n_random_cases:,} random problems, and the control in "
    f"{np.mean(is_optimal['control']):.0%} of them. The coordinates cannot be treated separately, "
    "because they share one $\\Gamma_n$."
)

# %% [markdown]
# ## Phase diagrams
#
# We now take two discrete coordinates and colour each problem by its $J_*$.

# %% tags=["hide-input"]
betas = np.linspace(0.1, 3, resolution)
panels = [
    ("$N_1$", np.geomspace(2, 1e3, resolution), "$N_2$", np.geomspace(2, 200, resolution),
     lambda x, y: (1e4, np.round([x, y]), [0.5, 1.5])),
    (r"$\beta_1$", betas, r"$\beta_2$", betas, lambda x, y: (1e4, [7, 100], [x, y])),
    ("$n$", np.geomspace(1e1, 1e12, resolution), r"$\beta_2$", betas,
     lambda x, y: (x, [7, 100], [0.5, y])),
]  # fmt: skip
colormap, subsets = ListedColormap(["#E8E8E8", "#56B4E9", "#E69F00", "#33516B"]), list_subsets(2)
axes = [plt.subplots(figsize=(2.7, 2.7))[1] for _ in panels]
for ax, (x_label, xs, y_label, ys, build_problem) in zip(axes, panels, strict=True):
    phases = np.array(
        [[subsets.index(minimax_rate(*build_problem(x, y)).unsmoothed) for x in xs] for y in ys]
    )
    ax.pcolormesh(xs, ys, phases, cmap=colormap, vmin=0, vmax=3, rasterized=True)
    ax.set(xlabel=x_label, xscale="linear" if xs is betas else "log", xlim=xs[[0, -1]])
    ax.set(ylabel=y_label, yscale="linear" if ys is betas else "log", ylim=ys[[0, -1]])
    values, pixel_counts = np.unique_counts(phases)
    for phase in values[pixel_counts > 0.04 * phases.size]:  # Smaller regions cannot hold a label.
        y, x = np.median(np.nonzero(phases == phase), axis=1).clip(0.05 * resolution) / resolution
        style = {"ha": "center", "va": "center", "color": "white" if phase == 3 else BLACK}
        ax.text(x, y, format_set(subsets[phase]), transform=ax.transAxes, **style)
page.display_figure(
    [ax.figure for ax in axes],
    "phase_diagrams",
    caption="The unsmoothed set $J_*$: empty (grey), {1} (light blue), {2} (orange) or both "
    "(dark blue). Each panel varies two quantities and holds the others at "
    r"$n = 10^4$, $N = (7, 100)$ and $\beta = (0.5, 1.5)$.",
    alt_text=[
        "Four regions over the two numbers of levels. A coordinate with few levels is unsmoothed.",
        "Four regions over the two smoothness values. A rough coordinate is unsmoothed.",
        "Regions over sample size and smoothness. With more rows, more coordinates are unsmoothed.",
    ],
    is_cover=True,
)

# %% [markdown]
# A coordinate is unsmoothed when its grid is coarse (first panel) or its distribution is rough
# (second). The boundaries in the second panel are curved: a rougher second coordinate raises the
# attainable error, which makes the bias from smoothing the first one acceptable. On fixed grids,
# enough rows leave every coordinate unsmoothed (third), but the number needed grows very fast with
# $\beta$.
#
# ## Three classical cases
#
# The rate contains three known results.
#
# - **Hall and Titterington (1987)**, one discrete coordinate: the smaller of $\sqrt{N/n}$ and
#   $n^{-\beta/(2\beta+1)}$, switching at $N = n^{1/(2\beta+1)}$.
# - **Efromovich (2011)**, fixed grids beside continuous coordinates: for large $n$, the exponent of
#   the continuous coordinates alone.
# - **Ibragimov and Hasminskii (1984)**, no discrete coordinates: $n^{-1/(2+\sum_j 1/\beta_j)}$.

# %% tags=["hide-input"]
N, n = np.unique(np.geomspace(2, 2000, 16).round()), np.geomspace(1e1, 1e9, 17)
# The axis label and values, the problems, the classical rate, and where it applies.
classical_cases = {
    "Hall–Titterington\n$n = 10^4$, $\\beta = 1$": (
        "$N$", N, [(1e4, [k], [1]) for k in N],
        np.minimum(np.sqrt(N / 1e4), 1e4 ** (-1 / 3)), N > 0),
    "Efromovich\n$N = 20$, $\\beta = (1, 2)$": (
        "$n$", n, [(k, [20], [1, 2]) for k in n], (20 / n) ** (2 / 5), n >= 20**3.5),
    "Ibragimov–Hasminskii\n$\\beta = (1, 2)$": (
        "$n$", n, [(k, [], [1, 2]) for k in n], n ** (-1 / 3.5), n > 0),
}  # fmt: skip
axes = [plt.subplots(figsize=(2.7, 2.8))[1] for _ in classical_cases]
for ax, (title, case) in zip(axes, classical_cases.items(), strict=True):
    x_label, x, problems, classical_rate, is_applicable = case
    general_rate = np.array([minimax_rate(*problem).rate for problem in problems])
    assert np.array_equal(np.isclose(general_rate, classical_rate), is_applicable)
    ax.loglog(x, classical_rate, color=BLACK)
    ax.loglog(x, general_rate, "o", color=BLUE, markersize=4)
    ax.set(title=title, xlabel=x_label, ylabel="rate")
axes[0].set_yticks([0.02, 0.03, 0.04], ["0.02", "0.03", "0.04"])
page.display_figure(
    [ax.figure for ax in axes],
    "classical_cases",
    caption=r"$\Gamma_n$ (dots) and three classical rates (lines).",
    alt_text=[
        "The dots lie on a line that rises with the number of levels and then becomes constant.",
        "The dots lie below the line at small sample sizes, and on it at large ones.",
        "The dots lie on a straight falling line.",
    ],
)

# %% [markdown]
# The dots lie on the lines, except at small $n$ in Efromovich's case. Below $n = 20^{3.5}$, about
# 36,000 rows, it pays to smooth even a fixed grid of 20 levels. Asymptotics with a fixed grid
# cannot describe that range, which is why the paper lets $N_j$ grow with $n$.
#
# ## From estimation to testing
#
# The proof reduces estimation to a test between finitely many *hypotheses* $q_0, \dots, q_M$ in
# $\mathcal P$. If every two are at least $2\zeta$ apart, an estimator with an error below $\zeta$
# identifies the true one. So if no test can identify it reliably, no such estimator exists.
#
# **Lemma 3.1** (Tsybakov, 2008, Theorem 2.5). Let $M \ge 2$, and let the hypotheses be $2\zeta$
# apart and absolutely continuous with respect to $q_0$. Then $\zeta$ is a lower bound if
#
# $$\frac{1}{M} \sum_{l=1}^M n\,KL(q_l \,\|\, q_0) < \frac{\log M}{8}. \qquad (3.3)$$
#
# The left side bounds the information in $n$ rows, and $\log M$ is the information needed to
# identify one of $M$ hypotheses. So we need many hypotheses that are far apart in $d_{TV}$
# (Lemma 5.1), close in $KL$ (Lemma 5.2) and smooth (Lemmas 5.3 and 5.5).
#
# ## Constructing the hypotheses
#
# Each hypothesis is the uniform density plus copies of a *bump function* with integral zero. With
# $K_0(u) = \exp(-1/(1-u^2))$ for $|u| < 1$, and zero elsewhere,
#
# $$g(u) = c_0\,\big[K_0(4u+1) - K_0(4u-1)\big].$$

# %% tags=["hide-input"]
u = np.linspace(-0.65, 0.65, 521)
figure, ax = plt.subplots(figsize=(4.8, 2.4))
ax.fill_between(u, lower_bound.bump_function(u), color=BLACK, alpha=0.1)
ax.plot(u, lower_bound.bump_function(u), color=BLACK)
ax.set(xlabel="$u$", ylabel="$g(u)$", xticks=np.linspace(-0.5, 0.5, 5))
page.display_figure(
    figure,
    "bump_function",
    caption="The bump function at $c_0 = 1$, as in the paper's Figure 1. It is infinitely "
    r"differentiable, and zero outside $[-1/2, 1/2]$.",
    alt_text="A smooth positive bump left of zero and an equal negative bump right of zero.",
)
G1, G2 = lower_bound.bump_function_integral(1), lower_bound.bump_function_integral(2)
page.display_markdown(
    "The amplitude $c_0$ is a small constant that we fix at the end. We will need "
    f"$G_1 = \\int |g| = {G1:.4f}\\,c_0$ and $G_2 = \\int g^2 = {G2:.4f}\\,c_0^2$."
)

# %% [markdown]
# Tile the unit cube with $\bar m$ boxes, of sides $h_j$. Box $r$ has the centre $c^r$ and the bump
#
# $$g_r(z) = \Gamma_n \prod_{j=1}^d g\Big(\frac{z_j - c_j^r}{h_j}\Big).$$
#
# A binary *codeword* $w = (w_1, \dots, w_{\bar m})$ selects the boxes whose bumps are added. Its
# hypothesis, for $z = (\tilde y, x)$ in the cube, is
#
# $$q_w(y, x) = \int_{A_y} \Big[1 + \sum_{r=1}^{\bar m} w_r\,g_r(z)\Big]\,d\tilde y. \qquad (3.4)$$
#
# The zero codeword gives the uniform distribution, $q_0$.
#
# Narrower boxes give more hypotheses, but two conditions limit them. Smoothness needs
# $h_j \ge \Gamma_n^{1/\beta_j}$. And each half of a bump must span a whole number $R_j$ of cells,
# or the integration could cancel it. So $h_j = \Gamma_n^{1/\beta_j}$ on a continuous coordinate and
# $h_j = 2R_j/N_j$ on a grid, with $R_j = 1$ in $J_*$ and
# $R_j = \lfloor N_j \Gamma_n^{1/\beta_j}/2 \rfloor + 1$ outside it.
#
# **Lemma 3.2** (the Varshamov–Gilbert bound; Tsybakov, 2008, Lemma 2.9) supplies the codewords.
# If $\bar m \ge 8$, there are
# $M \ge 2^{\bar m/8}$ of them besides $w^0 = 0$, such that any two differ in at least $\bar m/8$
# bits. That number of differing bits is their *Hamming distance*.

# %%
example = lower_bound.Hypotheses(n_rows, levels, smoothness)
codewords = lower_bound.varshamov_gilbert(example.n_boxes, seed)

# %% tags=["hide-input"]
z = np.stack(np.meshgrid(grid_points(280), grid_points(280), indexing="ij"), axis=-1)
images = {
    "Latent density": example.perturbation(codewords[1], z),
    "Cell probabilities": example.table(codewords[1]) / example.table(codewords[0]) - 1,
}
height = 100 * example.rate / np.e**2
style = {"cmap": "RdBu_r", "vmin": -height, "vmax": height, "interpolation": "nearest"}
axes = [plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in images]
for ax, (title, values) in zip(axes, images.items(), strict=True):
    image = ax.imshow(100 * values.T, origin="lower", extent=(0, 1, 0, 1), **style)
    ax.set(title=title, xlabel="$z_1$", ylabel="$z_2$", xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    ax.figure.colorbar(image, label="change from uniform, %")
page.display_figure(
    [ax.figure for ax in axes],
    "hypotheses",
    caption=f"One of the running example's $M$ = {len(codewords) - 1} hypotheses, at $c_0 = 1$. "
    f"Its codeword selects {codewords[1].sum()} of the {example.boxes[0]} × {example.boxes[1]} "
    "boxes. The bumps are aligned with the cells, so they survive the integration. A strip at the "
    "edge that is too narrow for a box stays uniform.",
    alt_text=[
        "Some boxes of the unit square hold two positive and two negative smooth bumps.",
        "The same pattern of signs, constant within each cell of the grid.",
    ],
)

# %% [markdown]
# ## Checking the lemmas
#
# We check each step on the running example and on other cases. A coordinate with a $\beta$ but no
# $N$ is continuous. The paper's constants are very conservative, and a wrong construction could
# satisfy them too. So we also test sharper statements, each with a negative control.

# %% tags=["hide-input"]
problems = [[n_rows, levels, smoothness], *other_cases]
labels = ["example", *(f"case {i + 2}" for i in range(len(other_cases)))]
descriptions = [(f"{n:,}", format_vector(N), format_vector(beta)) for n, N, beta in problems]
page.display_table(
    pd.DataFrame(descriptions, labels, ["rows n", "levels N", "smoothness β"]).T, "cases"
)
cases = {}
for label, (n, N, beta) in zip(labels, problems, strict=True):
    hypotheses = lower_bound.Hypotheses(n, N, beta)
    codewords = lower_bound.varshamov_gilbert(hypotheses.n_boxes, seed)
    cases[label] = n, np.array(beta), hypotheses, codewords


def run_check(check, name):
    """Run `check` on every case, and display one column of results for each."""
    results = pd.DataFrame({label: check(*case) for label, case in cases.items()})
    page.display_table(results, name, digits=3)
    return results


# %% [markdown]
# ### Lemma 5.1: the hypotheses are far apart
#
# Nothing cancels within a cell, so $d_{TV}$ is exactly proportional to the Hamming distance $H$
# between codewords $w$ and $v$. Since $H \ge \bar m/8$ and the boxes cover at least half of
# each side,
#
# $$\begin{aligned} d_{TV}(q_w, q_v) &= H\,\Gamma_n G_1^d \prod_j h_j \\
# &\ge \frac{\Gamma_n}{8}\left(\frac{G_1}{2}\right)^d. \end{aligned}$$
#
# We test the identity for every pair. The negative control observes the same latent densities on a
# coarser grid, with one cell per box along the first coordinate.


# %% tags=["hide-input"]
def check_separation(n, beta, hypotheses, codewords):
    hamming_distances = pdist(codewords, "cityblock")
    expected = hamming_distances * hypotheses.rate * np.prod(G1 * hypotheses.bandwidths)
    tables = np.array([hypotheses.table(codeword) for codeword in codewords])
    cells_per_box = round(hypotheses.bandwidths[0] * tables.shape[1])
    coarse_tables = np.add.reduceat(tables, np.arange(0, tables.shape[1], cells_per_box), axis=1)
    actual, control = (pdist(x.reshape(len(x), -1), "cityblock") for x in (tables, coarse_tables))
    bound = hypotheses.rate * (G1 / 2) ** len(beta) / 8
    assert (
        np.allclose(actual, expected, atol=0) and hamming_distances.min() >= len(codewords[0]) / 8
    )
    assert actual.min() >= bound > control.max()
    return {
        "boxes": hypotheses.n_boxes,
        "codewords M": len(codewords) - 1,
        "smallest H": hamming_distances.min(),
        "smallest distance at c₀ = 1": actual.min(),
        "its lower bound": bound,
        "control: largest distance": control.max().round(10),
    }


separation_results = run_check(check_separation, "lemma_5_1")

# %% [markdown]
# The identity holds, and the closest pair exceeds the bound. On the coarser grid every bump
# integrates to zero and the hypotheses coincide.
#
# ### Lemma 5.2: the data cannot tell them apart
#
# The distance is linear in the height of the bumps, but the divergence is quadratic. It is at most
# the $\chi^2$ divergence of the latent densities, so with $|w|$ bumps present,
#
# $$KL(q_w \,\|\, q_0) \le |w|\,\Gamma_n^2\,G_2^d \prod_j h_j.$$
#
# The paper uses the cruder bound $2\,\Gamma_n^2\,c_0^{2d}$, its (5.6). The rate $\Gamma_n$ is the
# height at which $n\Gamma_n^2$, the information in the sample, has the order of the number of
# boxes: $\bar m \ge 2^{-d-d_y}\,n\Gamma_n^2$. So if $c_0^{2d} \le 2^{-(d+d_y+7)} \log 2$,
#
# $$n\,KL(q_w \,\|\, q_0) < \frac{\bar m \log 2}{64}. \qquad (5.3)$$
#
# Since $M \ge 2^{\bar m/8}$, this implies (3.3). The negative control for the $\chi^2$ bound
# triples the height. The one for (3.3) uses the height 1 in place of $c_0^d\,\Gamma_n$.


# %% tags=["hide-input"]
def check_divergence(n, beta, hypotheses, codewords):
    d, d_y, rate = len(beta), len(hypotheses.levels), hypotheses.rate
    c0, uniform = lower_bound.kl_amplitude(d, d_y), hypotheses.table(codewords[0])
    kl, tripled_kl, unit_height_kl = (
        np.array([kullback_leibler(hypotheses.table(w, amplitude), uniform) for w in codewords[1:]])
        for amplitude in (c0, c0 * 3 ** (1 / d), rate ** (-1 / d))
    )
    chi_squared = codewords[1:].sum(axis=1) * rate**2 * np.prod(G2 * c0**2 * hypotheses.bandwidths)
    information_bound = np.log(len(kl)) / 8
    assert np.all((kl <= chi_squared) & (chi_squared < tripled_kl))
    assert hypotheses.n_boxes >= n * rate**2 / 2 ** (d + d_y)
    assert n * kl.max() < hypotheses.n_boxes * np.log(2) / 64
    assert n * kl.mean() < information_bound < n * unit_height_kl.mean()
    return {
        "allowed c₀": c0,
        "KL / χ² bound": (kl / chi_squared).max(),
        "control: tripled": (tripled_kl / chi_squared).max(),
        "mean n KL": n * kl.mean(),
        "its bound (3.3)": information_bound,
        "control: height 1": n * unit_height_kl.mean(),
    }


divergence_results = run_check(check_divergence, "lemma_5_2")

# %% [markdown]
# The $\chi^2$ bound is within a small factor of the divergence. Condition (3.3) holds by orders of
# magnitude, in part because (5.6) replaces $G_2$ by $c_0^2$. Both controls fail.
#
# ### Lemma 5.5: the boxes have the right size
#
# On $J_*$ the grid, and not the smoothness, sets the width of a box. A bump is then as wide as if
# the smoothness were $\beta_j^* = \log(1/\Gamma_n) / \log N_j$; elsewhere $\beta_j^* = \beta_j$.
# The lemma says that $\beta_j^* \ge \beta_j$, and that $\rho_j = h_j / \Gamma_n^{1/\beta_j^*}$
# lies in $(1, 2]$ on every grid. Both restate the threshold rule. So the formula for $\beta_j^*$,
# applied to a smoothed coordinate, must give less than $\beta_j$: that is the negative control.


# %% tags=["hide-input"]
def check_bandwidths(n, beta, hypotheses, codewords):
    d_y, effective = len(hypotheses.levels), hypotheses.effective_smoothness
    rho = (hypotheses.bandwidths / hypotheses.rate ** (1 / effective))[:d_y]
    formula = -np.log(hypotheses.rate) / np.log(hypotheses.levels)
    assert np.all(effective >= beta - 1e-9) and np.all((rho > 1) & (rho <= 2 + 1e-9))
    assert tuple(np.flatnonzero(formula >= beta[:d_y] - 1e-9)) == hypotheses.unsmoothed
    return {
        "J*": format_set(hypotheses.unsmoothed),
        "β*": format_vector(effective.round(2)),
        "ρ": format_vector(rho.round(2)),
        "formula on every grid": format_vector(formula.round(2)),
    }


bandwidth_results = run_check(check_bandwidths, "lemma_5_5")

# %% [markdown]
# An unsmoothed coordinate has $\rho_j = 2$ exactly, since its boxes are two cells wide. On a
# smoothed grid, $\rho_j$ is the factor by which a box is rounded up to whole cells.
#
# ### Lemma 5.3: the hypotheses are smooth
#
# The hypotheses must belong to the class (3.1), with a $c_0$ that does not depend on $n$. Here the
# paper has a gap. It bounds the derivatives of $g$ up to order $\max_j \beta_j^* + 1$. But on a
# fixed grid $\beta_j^*$ grows like $\log n$, so that $c_0$ would shrink with $n$.
#
# The repair is to use only $h_j \ge \Gamma_n^{1/\beta_j}$. Let $D_s$ be the largest value of
# $|g^{(s)}|$. An increment $t$ changes $g^{(s)}$ by at most $\min(2D_s, D_{s+1}|t|)$, and so by at
# most $(2D_s)^{1-\gamma} D_{s+1}^\gamma |t|^\gamma$ for any $\gamma$ in $[0, 1]$. Apply this along
# coordinate $i$ with the exponent $\gamma = \beta_i(1 - s(k))$ of [(2.2)](01_setting.ipynb). The
# powers of $1/h_j$ multiply to at most $1/\Gamma_n$, which cancels the height. That leaves a Hölder
# constant of at most
#
# $$\bar L = \max_{k, i}\ (2D_{k_i})^{1-\gamma} D_{k_i+1}^\gamma \prod_{j \ne i} D_{k_j},$$
#
# **for every $n$**. It is proportional to $c_0^d$, and is below 1 if $c_0$ makes $D_s \le 1/8$ for
# $s \le \lceil \max_j \beta_j \rceil$.
#
# At so small a $c_0$, far rougher bumps would also have $L \le 1$. So we test the sharper claim,
# $L \le \bar L$, at $c_0 = 1$, by searching random points and increments for the largest $L$ that
# they require. Increments along one coordinate suffice, by the triangle inequality. The negative
# control has boxes of half the permitted width.


# %% tags=["hide-input"]
def compute_derivative_bound(order):
    return np.abs(lower_bound.bump_function(np.linspace(-0.5, 0.5, 20_001), order)).max()


def compute_holder_bound(beta):
    """Return the bound on L at c0 = 1."""
    D = np.array([compute_derivative_bound(s) for s in range(int(np.ceil(max(beta))) + 1)])
    return max(
        (2 * D[k[i]]) ** (1 - gamma) * D[k[i] + 1] ** gamma * np.prod(np.delete(D[list(k)], i))
        for k, weighted_order in derivative_orders(beta).items()
        for i, gamma in enumerate(beta * float(1 - weighted_order))
        if gamma <= 1 + 1e-9
    )


def estimate_holder_constant(hypotheses, beta, bandwidths):
    """Return the largest L found at c0 = 1, with a bump in every box of sides `bandwidths`."""
    scale = hypotheses.bandwidths / bandwidths

    def evaluate_derivative(z, k):
        codeword = np.ones(hypotheses.n_boxes)
        return hypotheses.perturbation(codeword, z * scale, order=k) * np.prod(scale**k)

    z = rng.random((n_points, len(beta))) / scale
    delta = bandwidths * rng.normal(size=z.shape) * 10 ** rng.uniform(-3, 0.5, z.shape)
    delta *= np.eye(len(beta))[rng.integers(len(beta), size=n_points)]  # Move one coordinate.
    return max(q.max() for q in holder_quotients(evaluate_derivative, beta, z, delta).values())


def check_smoothness(n, beta, hypotheses, codewords):
    c0, bound = lower_bound.holder_amplitude(beta), compute_holder_bound(beta)
    actual = estimate_holder_constant(hypotheses, beta, hypotheses.bandwidths)
    control = estimate_holder_constant(hypotheses, beta, hypotheses.rate ** (1 / beta) / 2)
    assert actual <= bound * (1 + 1e-6) < control and c0 ** len(beta) * bound <= 1
    return {"largest L": actual, "its bound": bound, "control": control, "allowed c₀": c0}


smoothness_results = run_check(check_smoothness, "lemma_5_3")

# %% [markdown]
# The search stays below the bound, and the control exceeds it. The essential claim is that this
# holds for every $n$, so we also let $n$ grow, with a fixed grid beside a continuous coordinate.

# %% tags=["hide-input"]
beta, sample_sizes = np.array([0.5, 1.5]), np.geomspace(1e4, 1e14, 11)
records = []
for n in sample_sizes:
    hypotheses = lower_bound.Hypotheses(n, [7], beta)
    paper_order = int(hypotheses.effective_smoothness.max() + 1)
    records.append(
        {
            "actual": estimate_holder_constant(hypotheses, beta, hypotheses.bandwidths),
            "control": estimate_holder_constant(hypotheses, beta, hypotheses.rate ** (1.2 / beta)),
            "paper_amplitude": 1 / (8 * compute_derivative_bound(paper_order)),
        }
    )
by_size, bound = pd.DataFrame(records, sample_sizes), compute_holder_bound(beta)
assert by_size.actual.max() <= bound < by_size.control.max()

constant_ax, amplitude_ax = (plt.subplots(figsize=nb.PANEL_SIZE)[1] for _ in range(2))
constant_ax.semilogx(by_size.control, "s-", color=PINK, label="control")
constant_ax.axhline(bound, color=BLACK, linestyle="--", label=r"bound $\bar{L}$")
constant_ax.semilogx(by_size.actual, "o-", color=BLUE, label="hypotheses")
constant_ax.set(xlabel="rows $n$", ylabel="largest $L$ found", title="Hölder constant at $c_0 = 1$")
constant_ax.legend()
amplitude_ax.axhline(lower_bound.holder_amplitude(beta), color=BLUE, label="repaired proof")
amplitude_ax.loglog(by_size.paper_amplitude, "s-", color=PINK, label="proof as printed")
amplitude_ax.set(xlabel="rows $n$", ylabel="allowed $c_0$", title="Amplitude")
amplitude_ax.legend()
page.display_figure(
    [constant_ax.figure, amplitude_ax.figure],
    "holder_constant",
    caption=r"Lemma 5.3 for $N = 7$ and $\beta = (0.5, 1.5)$. The Hölder constant does not grow "
    r"with $n$, unless the boxes shrink faster than permitted: the control has "
    r"$h_j = \Gamma_n^{1.2/\beta_j}$. The amplitude that the printed proof allows tends to zero.",
    alt_text=[
        "The Hölder constant stays below its bound at all sample sizes. The control's rises.",
        "The repaired amplitude is constant. The printed proof's falls by orders of magnitude.",
    ],
)

# %% [markdown]
# ## The answer
#
# No estimator can learn every smooth mixed distribution faster than $\Gamma_n$. That is the rate of
# an oracle who knows the smoothness, uses frequencies along the coordinates with
# $N_j^{-\beta_j} \ge \Gamma_n$, and smooths along the rest. The posterior attains it up to a
# logarithmic factor without knowing the smoothness, as
# [notebook 05](05_contraction_theory.ipynb) shows.

# %% tags=["hide-input"]
c0 = min(divergence_results.example["allowed c₀"], smoothness_results.example["allowed c₀"])
zeta = c0**2 * separation_results.example["smallest distance at c₀ = 1"] / 2
page.display_markdown(
    "The result is about rates. In the running example, the amplitude that satisfies every lemma "
    f"is $c_0$ = {c0:.2g}, which proves a lower bound of only about "
    f"$10^{{{np.log10(zeta / example.rate):.0f}}}\\,\\Gamma_n$. That constant says nothing useful "
    "about a given sample."
)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** A survey has $d$ items, each with five levels and smoothness $\beta = 2$. From
# what sample size is the frequency estimator minimax for one item? For the joint distribution of
# ten?

# %% tags=["hide-input"]
thresholds = {d: 5 ** (d + 4) for d in (1, 10)}
for d, n in thresholds.items():
    assert len(minimax_rate(n, [5] * d, [2] * d).unsmoothed) == d
    assert len(minimax_rate(0.99 * n, [5] * d, [2] * d).unsmoothed) == 0
page.display_solution(
    r"With every coordinate unsmoothed the rate is $\sqrt{N^d/n}$, and the threshold rule needs "
    r"it to be at most $N^{-\beta}$. So $n \ge N^{d + 2\beta}$: "
    f"{thresholds[1]:,} rows for one item, and {thresholds[10]:,} for ten. At the size of any real "
    "survey, a joint distribution of ten such items should be smoothed."
)

# %% [markdown]
# **Exercise 2.** Why does the proof need so many hypotheses? Use Pinsker's inequality,
# $d_{TV} \le \sqrt{2\,KL}$, to find the best bound that (3.3) can give with a fixed $M$.
#
# <details><summary>Solution</summary>
#
# By (3.3), some hypothesis has $KL(q_l \,\|\, q_0) < \log M/(8n)$, so it lies within
# $\sqrt{\log M/(4n)}$ of $q_0$. With $M$ fixed, the bound cannot exceed the parametric rate
# $n^{-1/2}$. Reaching $\Gamma_n$ needs $\log M$ of order $n\Gamma_n^2$, which is the order of the
# number of boxes.
#
# </details>
#
# **Exercise 3.** Show that $N_{J_*} \le n\Gamma_n^2$ whenever $\Gamma_n \le 1$. What does this say
# about a table with more cells than rows?
#
# <details><summary>Solution</summary>
#
# By (3.2), $N_{J_*} = n\,\Gamma_n^{2 + b_{J_*}}$, and $b_{J_*} \ge 0$. So the unsmoothed
# coordinates together have at most $n\Gamma_n^2$ cells, far fewer than $n$ when $\Gamma_n$ is
# small. If the whole table has more cells than rows, some coordinate must be smoothed.
#
# </details>
#
# ## Limits
#
# - $\Gamma_n$ is a worst case over a smoothness class. A particular distribution may be much
#   easier to estimate.
# - The checks cover a few finite cases, and a random search can only underestimate $L$. They
#   illustrate the lemmas and do not prove them. A continuous coordinate is split into 32 bins per
#   box, which leaves $d_{TV}$ exact and understates $KL$ slightly.
# - The uniform density is smooth only inside the cube. On the whole space, replace it by a smooth
#   density that is constant on the cube.
# - Lemma 3.2 needs $\bar m \ge 8$. If $\bar m$ stays below 8 as $n$ grows, the problem is a finite
#   multinomial, with the rate $n^{-1/2}$.
#
# ## References
#
# Works other than the paper are cited as it cites them.
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342.
# - Efromovich, S. (2011). Nonparametric estimation of the anisotropic probability density of mixed
#   variables. *Journal of Multivariate Analysis* 102, 468–481.
# - Hall, P. and Titterington, D. M. (1987). On smoothing sparse multinomial data. *Australian
#   Journal of Statistics* 29, 19–37.
# - Ibragimov, I. A. and Hasminskii, R. Z. (1984). More on the estimation of distribution densities.
#   *Journal of Soviet Mathematics* 25, 1155–1165.
# - Tsybakov, A. B. (2008). *Introduction to Nonparametric Estimation.* Springer.

# %% [markdown]
# Previous: [01 The setting](01_setting.ipynb) ·
# Next: [03 The prior](03_prior.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
