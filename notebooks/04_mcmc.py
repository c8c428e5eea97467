# %% [markdown]
# # How do we sample the posterior, and how do we know it is right?
#
# Latent variables give a simple Gibbs sampler that mixes slowly on a large table, so `mixdc`
# integrates them out, and we check the result in three ways.
#
# [Norets and Pelenis (2018)](#References) prove that the posterior contracts, and leave its
# computation to Markov chain Monte Carlo (MCMC) with latent variables. We derive that sampler for
# the model of section 4.1, and find two reasons why it mixes slowly. We then derive the moves that
# `mixdc` runs for `model="paper"` and `"journal"`, and test them against an exact posterior and
# against the prior. [Notebook 08](08_beyond_the_paper.ipynb) covers the default model, `"auto"`.

# %% tags=["parameters"]
seed = 1
# Iterations on the eight rows whose posterior we know exactly.
exact_draws = 3000
# Slow mixing: rows in a binary column, rows in a curved table, and iterations on each.
binary_sizes = [100, 1000]
binary_draws = 1000
curve_rows = 1000
curve_draws = 150
# The joint-distribution test, and simulation-based calibration.
geweke_models = ["paper"]
geweke_chains = 200
calibration_tables = 30
out_dir = ""

# %% tags=["hide-input"]
import warnings
from dataclasses import asdict, replace
from functools import reduce

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import gammaln, ndtr

import mixdc
from mixdc.model import IntervalObservations
from mixdc.queries.simulation import sample_truncated_normal
from mixdc.reporting.notebooks import page as nb
from mixdc.sampler.diagonal import config, simulation, split_merge, stopping, warmup
from mixdc.sampler.diagonal.chain import RESCALING_ATTEMPTS, Adaptation
from mixdc.sampler.diagonal.simulation import SimulationDesign, build_test_sweep
from mixdc.sampler.diagonal.state import ChainState
from mixdc.sampler.diagonal.sweep import Schedule
from mixdc.sampler.diagonal.target import build_target
from mixdc.sampler.dispatch import sample_posterior
from mixdc.sampler.geweke import compute_z_scores, simulate_chains
from mixdc.sampler.options import RunOptions

page = nb.Page("04_mcmc", out_dir)
rng = np.random.default_rng(seed)
BLACK, BLUE, PINK = nb.COLORS["truth"], nb.COLORS["mixdc"], nb.COLORS["other"]
ORANGE = nb.COLORS["frequencies"]
prior = mixdc.Prior.of("paper")
a, A, B = prior.a, prior.sigma_shape, prior.sigma_rate
BURN_IN = 200


def create_panels(count, figsize=nb.PANEL_SIZE):
    """Return `count` figures, which stack on a narrow screen, and their axes."""
    return map(list, zip(*(plt.subplots(figsize=figsize) for _ in range(count)), strict=True))


def estimate_mean(draws):
    """Return each column's mean, and its standard error from 40 batches of the chain."""
    batch_means = [batch.mean(axis=0) for batch in np.array_split(draws, 40)]
    return np.mean(batch_means, axis=0), stats.sem(batch_means)


# %% [markdown]
# ## Every observation is an interval
#
# Row $i$ has a label $c_i$ and a latent point $z_i$, drawn from the mixture of
# [notebook 03](03_prior.ipynb):
#
# $$c_i \sim \text{Categorical}(\alpha),$$
#
# $$z_{ij} \mid c_i = k \sim N(\mu_{kj}, \sigma_j^2).$$
#
# We never see the label, and of $z_{ij}$ we learn only that it lies between $l_{ij}$ and $u_{ij}$.
# The two ends are equal in a continuous column, and are the edges of a cell in a discrete one. Each
# column is standardized first. Our first example has eight rows, with an ordinal $y$ and a
# continuous $x$.

# %%
rows = pd.DataFrame({"y": [0, 0, 1, 0, 4, 5, 4, 4], "x": [1.0, 1.3, 0.8, 1.1, 4.2, 3.9, 4.4, 1.2]})
kinds = {"y": mixdc.Ordinal(range(6)), "x": "continuous"}


def compute_intervals(table, sample, max_level=5):
    """Return the ends l and u, standardized like `sample`. y has the levels 0 to `max_level`."""
    lower = table.assign(y=np.where(table.y == 0, -np.inf, table.y - 0.5))
    upper = table.assign(y=np.where(table.y == max_level, np.inf, table.y + 0.5))
    return [((end - sample.mean()) / sample.std()).to_numpy() for end in (lower, upper)]


# %% [markdown]
# ## Data augmentation
#
# If we saw $c$ and $z$, this would be a normal model with nearly conjugate priors. *Data
# augmentation* treats them as further unknowns, and alternates between drawing them given the
# parameters and the parameters given them. [Albert and Chib (1993)](#References) did this for the
# probit model, which is the case of one component. The joint density is then a plain product. Here
# $\phi$ is the normal density, and the prior $\Pi$ and its constants $a$, $A$ and $B$ are those of
# notebook 03:
#
# $$\begin{aligned} &\Pi(m)\ \Pi(\alpha \mid m) \prod_{k,j} \phi(\mu_{kj}; 0, 1)
# \prod_j \Pi(\sigma_j) \\ &\quad \times \prod_i \alpha_{c_i} \prod_j \phi(z_{ij}; \mu_{c_i j},
# \sigma_j) \\ &\quad \times \prod_{i,j} 1\{l_{ij} \le z_{ij} \le u_{ij}\}. \end{aligned}$$
#
# Each conditional distribution keeps the factors that contain its variable. Let $n_k$ count the
# rows with label $k$, and let $K$ count the labels in use.
#
# **1. Labels.** One factor for each row:
#
# $$P(c_i = k \mid \cdot) \propto \alpha_k \prod_j \phi(z_{ij}; \mu_{kj}, \sigma_j).$$
#
# **2. Latent values.** A normal density times an indicator, so $z_{ij}$ is
# $N(\mu_{c_i j}, \sigma_j^2)$ truncated to its interval.
#
# **3. The number of components.** Given $\alpha$, its length $m$ is known. So we integrate out
# $\alpha$ and the empty components, and keep only the partition: which rows share a label. The
# Dirichlet integral gives the gamma functions $\Gamma$ below, and $K$ groups can be labelled in
# $m!/(m-K)!$ ways. For $m \ge K$,
#
# $$\begin{aligned} P(m, \text{partition}) = {} & \Pi(m)\ \frac{m!}{(m-K)!}
# \frac{\Gamma(a)}{\Gamma(a+n)} \\ & \times \prod_{k=1}^K \frac{\Gamma(n_k + a/m)}{\Gamma(a/m)}.
# \end{aligned}$$
#
# The data bear on $m$ only through the partition, so we draw $m$ in proportion to this. It is the
# *telescoping* step of [Frühwirth-Schnatter, Malsiner-Walli and Grün (2021)](#References). Steps 4
# and 5 then redraw what it integrated out.
#
# **4. Weights.** The labels add $n_k$ to the power of $\alpha_k$, so
# $\alpha \sim \text{Dirichlet}(a/m + n_1, \dots, a/m + n_m)$.
#
# **5. Means.** Completing the square, with $h_{kj} = 1 + n_k/\sigma_j^2$,
#
# $$\mu_{kj} \sim N\Big(\frac{\sum_{i:\,c_i = k} z_{ij}}{\sigma_j^2\,h_{kj}},
# \frac{1}{h_{kj}}\Big).$$
#
# **6. Scales.** The prior of $t = 1/\sigma_j$ is Gamma$(A, B)$. With
# $S_j = \sum_i (z_{ij} - \mu_{c_i j})^2$,
#
# $$p(t \mid \cdot) \propto t^{\,n + A - 1}\ e^{-S_j t^2/2}\ e^{-Bt}.$$
#
# Without the last factor, $t^2$ would be Gamma$\big((n + A)/2,\ S_j/2\big)$. So we propose $t^*$
# from that distribution, and accept it with probability $\min(1, e^{-B(t^* - t)})$. This one
# Metropolis step is the whole cost of the prior that condition (4.4) requires.
#
# Here are the six steps in NumPy.


# %%
def compute_log_joint(m, sizes):
    """Return log P(m, partition) up to a constant, for an array of m >= K."""
    labellings = gammaln(m + 1) - gammaln(m - len(sizes) + 1)
    groups = gammaln(sizes[:, None] + a / m) - gammaln(a / m)
    return -prior.a10 * m + labellings + groups.sum(axis=0) - gammaln(a + sizes.sum())


def sample_index(log_odds):
    """Draw an index along the last axis, by the Gumbel-max method."""
    return np.argmax(log_odds + rng.gumbel(size=log_odds.shape), axis=-1)


def run_gibbs(lower, upper, m, iteration_count, is_m_fixed=False):
    (n, d), is_latent = lower.shape, lower < upper
    z = np.clip(0.0, lower, upper)
    alpha, mu, sigma = np.full(m, 1 / m), z[rng.integers(n, size=m)], np.ones(d)
    for _ in range(iteration_count):
        # 1. Labels, renumbered so that the occupied components come first.
        with np.errstate(divide="ignore"):
            c = sample_index(np.log(alpha) - 0.5 * (((z[:, None] - mu) / sigma) ** 2).sum(axis=2))
        mean, sd = mu[c][is_latent], np.broadcast_to(sigma, z.shape)[is_latent]
        _, c, sizes = np.unique(c, return_inverse=True, return_counts=True)
        # 2. Latent values.
        ends = (lower[is_latent] - mean) / sd, (upper[is_latent] - mean) / sd
        z = z.copy()
        z[is_latent] = mean + sd * sample_truncated_normal(rng, *ends)
        # 3. The number of components. Over 100 empty ones have negligible probability.
        if not is_m_fixed:
            m = len(sizes) + sample_index(compute_log_joint(len(sizes) + np.arange(100), sizes))
        # 4. Weights.
        is_member = c == np.arange(m)[:, None]
        alpha = rng.dirichlet(a / m + is_member.sum(axis=1))
        # 5. Means.
        h = 1 + is_member.sum(axis=1, keepdims=True) / sigma**2
        mu = rng.normal(is_member @ z / (sigma**2 * h), h**-0.5)
        # 6. Scales.
        t = np.sqrt(rng.gamma((n + A) / 2, 2 / ((z - mu[c]) ** 2).sum(axis=0)))
        sigma = np.where(np.log(rng.random(d)) < -B * (t - 1 / sigma), 1 / t, sigma)
        yield {"m": m, "sigma": sigma, "alpha": alpha, "mu": mu, "c": c, "z": z}


# %% [markdown]
# To see what it draws, we simulate a table whose latent points lie along a parabola.


# %% tags=["hide-input"]
def simulate_parabola(n):
    position = rng.uniform(-1, 1, n)
    y = np.digitize(rng.normal(1.5 * position, 0.35), [-1.2, -0.6, 0, 0.6, 1.2])
    return pd.DataFrame({"y": y, "x": rng.normal(2 * position**2, 0.3)})


table = simulate_parabola(200)
draws = list(run_gibbs(*compute_intervals(table, table), 10, BURN_IN + 1000))[BURN_IN:]
latent_y = np.array([draw["z"][:, 0] for draw in draws]) * table.y.std() + table.y.mean()
assert np.all(np.rint(latent_y).clip(0, 5) == table.y.to_numpy())

figures, axes = create_panels(3, (2.7, 2.7))
axes[0].plot(table.y, table.x, ".", color=BLACK, markersize=3)
axes[1].scatter(latent_y[-1], table.x, s=6, c=plt.cm.tab10(draws[-1]["c"] % 10))
for level, color in zip((0, 2, 4), (ORANGE, BLUE, PINK), strict=True):
    index = table.x[table.y == level].idxmax()
    axes[1].plot(latent_y[-1, index], table.x[index], "o", color=BLACK, fillstyle="none")
    axes[2].hist(latent_y[:, index], np.arange(-2.5, 7.6, 0.2), density=True, color=color)
for ax, title in zip(axes, ["observed", "one latent draw", "three rows, all draws"], strict=True):
    ax.set(title=title, xlim=(-2, 7), xticks=range(6), xlabel="latent $y$", ylabel="$x$")
    ax.vlines(
        np.arange(5) + 0.5, 0, 1, "0.75", lw=0.7, transform=ax.get_xaxis_transform(), zorder=0
    )
    ax.grid(False)
axes[0].set_xlabel("level of $y$")
axes[2].set_ylabel("density")
page.display_figure(
    figures,
    "latent_draws",
    caption=f"Data augmentation on {len(table)} rows. Grey lines are the edges of the cells. Each "
    "iteration moves every row's latent $y$ within its cell, and never changes $x$; colours in the "
    "second panel are the labels. The third panel follows the three circled rows through "
    f"{len(draws):,} iterations. The outer cells are unbounded, so latent values there can go far.",
    alt_text=[
        "The observed rows lie on six vertical lines, one for each level of y.",
        "One draw of the latent points fills the cells and forms a parabola.",
        "Histograms of three rows' latent values, each confined to the row's own cell.",
    ],
    is_cover=True,
)

# %% [markdown]
# ## Latent values slow the chain down
#
# Take one binary column and $m = 1$. The data determine the probability of a one, which fixes the
# ratio of $\mu$'s distance from the cutpoint to $\sigma$. They say nothing of the common scale, so
# the posterior is a long ridge at any $n$.
#
# But $n$ latent values fix $\sigma$ to within about $1/\sqrt n$, and they were just drawn to suit
# the old $\sigma$. The chain is a random walk with tiny steps, and needs of the order of $n$ of
# them to cross the ridge. Labels do the same harm when components overlap, since they fix each
# component's share of the rows.

# %% tags=["hide-input"]
ridge = {}
for n in binary_sizes:
    binary = pd.DataFrame({"y": (np.arange(n) < 0.2 * n).astype(int)})
    chain = run_gibbs(*compute_intervals(binary, binary, 1), 1, BURN_IN + binary_draws, True)
    ridge["Gibbs", n] = np.array([[draw["mu"][0, 0], draw["sigma"][0]] for draw in chain])[BURN_IN:]
    with warnings.catch_warnings(action="ignore", category=mixdc.ConvergenceWarning):
        options = {"prior": mixdc.Prior(fixed_components=1), "draws": binary_draws, "seed": seed}
        fit = mixdc.fit(binary, {"y": mixdc.Ordinal([0, 1])}, "paper", chains=1, **options)
    mixtures = map(fit.posterior.mixture, range(binary_draws))
    ridge["mixdc", n] = np.array([[mixture.mean[0, 0], mixture.sd[0, 0]] for mixture in mixtures])

jumps = pd.DataFrame({key: np.diff(np.log(path[:, 1])) for key, path in ridge.items()})
jumps = jumps.std().unstack(0)
speedup = jumps["mixdc"] / jumps["Gibbs"]
assert np.allclose(jumps["Gibbs"], jumps.index**-0.5, rtol=0.25) and speedup.min() > 3

shown_size = binary_sizes[len(binary_sizes) // 2]
figures, axes = create_panels(3, (2.7, 2.6))
for name, color in {"mixdc": BLUE, "Gibbs": ORANGE}.items():
    path = ridge[name, shown_size][:500]
    axes[0].plot(*path.T, ".", color=color, markersize=3, alpha=0.6)
    axes[1].plot(path[:, 1], color=color, linewidth=0.9)
    axes[2].loglog(jumps[name], "o-", color=color, label=name)
axes[0].set(xlabel=r"mean $\mu$", ylabel=r"scale $\sigma$", title=f"$n$ = {shown_size:,}")
axes[1].set(xlabel="iteration", ylabel=r"scale $\sigma$", title="the same draws")
axes[2].set(xlabel="rows $n$", ylabel=r"s.d. of $\Delta \log \sigma$", title="one iteration's step")
axes[2].legend()
page.display_figure(
    figures,
    "ridge",
    caption=f"A binary column. At $n$ = {shown_size:,}, an iteration of `mixdc` moves "
    f"{speedup[shown_size]:.0f} times as far as one of the Gibbs sampler, and a random walk "
    "needs the square of that many steps to keep up. The ridge narrows as $n$ grows, so `mixdc` "
    "slows too.",
    alt_text=[
        "Draws of the mean and scale lie on a line, of which the Gibbs sampler covers a small "
        "part.",
        "The Gibbs trace of the scale drifts slowly, while that of mixdc ranges widely.",
        "Both samplers' steps shrink as the rows grow, and those of mixdc are always longer.",
    ],
)

# %% [markdown]
# ## The marginal likelihood and its gradient
#
# The remedy is to integrate out $z$ and $c$. Standardize the ends of an interval under component
# $k$, as $\ell = (l_{ij} - \mu_{kj})/\sigma_j$ and $v = (u_{ij} - \mu_{kj})/\sigma_j$. With the
# standard normal distribution function $\Phi$, the interval has probability
# $p_{ikj} = \Phi(v) - \Phi(\ell)$, and a point has density $p_{ikj} = \phi(v)/\sigma_j$. Then
#
# $$\log L = \sum_i \log \sum_k \alpha_k \prod_j p_{ikj}.$$
#
# The derivative of the logarithm of a sum is an average of logarithmic derivatives. Its weights are
# the *responsibilities* $r_{ik} \propto \alpha_k \prod_j p_{ikj}$, the probabilities of the labels.
# Differentiating $\Phi$ gives
#
# $$\frac{\partial \log L}{\partial \mu_{kj}} = \sum_i r_{ik}
# \frac{\phi(\ell) - \phi(v)}{\sigma_j\,p_{ikj}},$$
#
# $$\frac{\partial \log L}{\partial \log \sigma_j} = \sum_{i,k} r_{ik}
# \frac{\ell\,\phi(\ell) - v\,\phi(v)}{p_{ikj}}.$$
#
# For a point, the two fractions become $v/\sigma_j$ and $v^2 - 1$. In either case they are the
# expectations of $(z - \mu)/\sigma^2$ and $(z - \mu)^2/\sigma^2 - 1$ under step 2. So the gradient
# averages over the latent values where the Gibbs sampler draws them. Treating the weights as free,
# $\partial \log L/\partial \log \alpha_k = \sum_i r_{ik}$.


# %%
def compute_log_likelihood(lower, upper, alpha, mu, log_sigma):
    """Return log L and its gradients by mu, (m, d), and by log sigma, (d,)."""
    sigma, is_point = np.exp(log_sigma), (lower == upper)[:, None]
    low, high = (((end[:, None] - mu) / sigma).clip(-40, 40) for end in (lower, upper))
    at_low, at_high = stats.norm.pdf(low), stats.norm.pdf(high)
    p = np.where(is_point, at_high / sigma, ndtr(high) - ndtr(low))
    terms = alpha * p.prod(axis=2)
    r = (terms / terms.sum(axis=1, keepdims=True))[..., None]
    mean_score = np.where(is_point, high, (at_low - at_high) / p) / sigma
    scale_score = np.where(is_point, high**2 - 1, (low * at_low - high * at_high) / p)
    return (
        np.log(terms.sum(axis=1)).sum(),
        np.sum(r * mean_score, 0),
        np.sum(r * scale_score, (0, 1)),
    )


# %% tags=["hide-input"]
def build_ordered_target(lower, upper, prior):
    """Return the observations and the posterior in the form that mixdc's moves read."""
    observations = IntervalObservations(lower, upper, np.empty((len(lower), 0), np.int32))
    counts, level_start = np.ones(len(lower)), np.zeros(1, np.int64)
    return observations, build_target(observations, counts, level_start, prior, np.float32)


def differentiate(function, x, step):
    """Return the Jacobian of `function` by central differences, with one row for each input."""
    return np.array([function(x + dx) - function(x - dx) for dx in step * np.eye(len(x))]) / (
        2 * step
    )


lower, upper = compute_intervals(rows, rows)
alpha, theta = np.array([0.6, 0.4]), np.array([-0.8, -0.6, 0.9, 1.0, -0.5, -0.7])  # mu, log sigma
target = build_ordered_target(lower, upper, prior)[1]


def evaluate_with_mixdc(theta):
    log_precisions = np.tile(-2 * theta[4:], (2, 1))
    components = np.column_stack([np.log(alpha), log_precisions, theta[:4].reshape(2, 2)])
    return simulation.evaluate_log_likelihood(
        target, ChainState(components, np.exp(theta[4:]), 2, 0.0)
    )


value, *gradients = compute_log_likelihood(lower, upper, alpha, theta[:4].reshape(2, 2), theta[4:])
gradient = np.concatenate(gradients, axis=None)
gradient_error = np.abs(gradient - differentiate(evaluate_with_mixdc, theta, 0.01)).max()
assert (
    abs(value - evaluate_with_mixdc(theta)) < 1e-4 and gradient_error < 0.002 < abs(gradient).min()
)
page.display_markdown(
    f"For two components on the eight rows, this gives $\\log L$ = {value:.4f}, and `mixdc` gives "
    f"{evaluate_with_mixdc(theta):.4f}. The gradient's entries reach {abs(gradient).max():.1f}, "
    f"and agree with finite differences of `mixdc`'s likelihood to {gradient_error:.4f}. `mixdc` "
    "evaluates each distinct interval once for each component, and each distinct row once."
)

# %% [markdown]
# ## The leapfrog step
#
# *Hamiltonian Monte Carlo* turns a gradient into long moves ([Neal, 2011](#References)). Collect
# the parameters in $\theta$, with posterior density $\pi$. Draw a *momentum* $\rho \sim N(0, M)$,
# and define the energy
#
# $$H(\theta, \rho) = -\log \pi(\theta) + \tfrac12 \rho^\top M^{-1} \rho.$$
#
# The flow $\dot\theta = M^{-1}\rho$, $\dot\rho = \nabla \log \pi$ conserves $H$. We cannot solve
# it, but we can solve each half while the other variable is held fixed. A *leapfrog* step of size
# $\epsilon$ composes those solutions symmetrically:
#
# $$\begin{aligned} \rho &\leftarrow \rho + \tfrac{\epsilon}{2} \nabla \log \pi(\theta), \\
# \theta &\leftarrow \theta + \epsilon M^{-1} \rho, \\
# \rho &\leftarrow \rho + \tfrac{\epsilon}{2} \nabla \log \pi(\theta). \end{aligned}$$
#
# Each line is a shear, so it has Jacobian 1, and by symmetry the steps retrace themselves if $\rho$
# is negated. So accepting the end of a trajectory with probability $\min(1, e^{-\Delta H})$ leaves
# $\pi$ exactly invariant. Momentum keeps the trajectory going one way: $T$ steps travel $T$ times
# as far as one, where a random walk travels $\sqrt T$ times as far.


# %%
def compute_log_posterior(theta):
    """Return the log posterior of (mu, log sigma) on the eight rows, and its gradient."""
    mu, log_sigma = theta[:4].reshape(2, 2), theta[4:]
    value, mu_gradient, scale_gradient = compute_log_likelihood(lower, upper, alpha, mu, log_sigma)
    value += -0.5 * np.sum(mu**2) - np.sum(A * log_sigma + B * np.exp(-log_sigma))
    return value, np.r_[(mu_gradient - mu).ravel(), scale_gradient - A + B * np.exp(-log_sigma)]


def measure_energy_error(theta, rho, step_count, gradient_factor=1.0):
    """Return the change in H over one unit of time, with M the identity."""
    step_size, (log_density, gradient) = 1 / step_count, compute_log_posterior(theta)
    initial_energy = rho @ rho / 2 - log_density
    for _ in range(step_count):
        rho = rho + step_size / 2 * gradient_factor * gradient
        theta = theta + step_size * rho
        log_density, gradient = compute_log_posterior(theta)
        rho = rho + step_size / 2 * gradient_factor * gradient
    return rho @ rho / 2 - log_density - initial_energy


# %% tags=["hide-input"]
rho = np.full(len(theta), 0.5)
coarse, fine = (measure_energy_error(theta, rho, count) for count in (50, 100))
wrong_coarse, wrong_fine = (measure_energy_error(theta, rho, count, 0.9) for count in (50, 100))
assert 3.5 < coarse / fine < 4.5 and wrong_coarse / wrong_fine < 2
page.display_markdown(
    f"Halving the step size divides $\\Delta H$ by {coarse / fine:.2f}, as it should for an "
    f"error of order $\\epsilon^2$. With a gradient that is 10% too small, the ratio is "
    f"{wrong_coarse / wrong_fine:.2f}: the error no longer vanishes."
)

# %% [markdown]
# `mixdc` refines this in three ways.
#
# - It replaces $\alpha$ by unnormalized Gamma weights $\gamma_k$, which have no constraint, and
#   moves roughly $2\sqrt{\gamma_k}$, whose posterior standard deviation is 1 at any size.
# - The mass of $\mu_{kj}$ follows its Fisher information, about $\gamma_k/\sigma_j^2$, so one step
#   size suits large and small components. The middle line above then splits into three exact flows,
#   for the weights, the scales and the means.
# - It alternates weaker and stronger momentum updates, which cancels most of the $\epsilon^2$ term.
#
# ## The number of components mixes slowly too
#
# Step 3 adds and removes only empty components, and an empty one is unlikely among many rows: its
# odds fall as $n^{-a/m}$. If one does appear, it comes from the prior with a tiny weight, and must
# win rows from a component that already fits them. A surplus component must lose its rows one by
# one.
#
# A *split* replaces one component by two that are close together, so that the density barely
# changes. It is a reversible jump in the manner of [Richardson and Green (1997)](#References). With
# $w$ uniform and a small normal $\delta$,
#
# $$\begin{aligned} \gamma_1 &= (1 - w)\,\gamma, \quad & \mu_1 &= \mu - w\,\delta, \\
# \gamma_2 &= w\,\gamma, & \mu_2 &= \mu + (1 - w)\,\delta. \end{aligned}$$
#
# A *merge* inverts it, joining a random component to its nearest neighbour. A split whose children
# are such a pair is accepted with probability
#
# $$\min\Big(1,\ \frac{\text{new posterior}}{\text{old posterior}} \times
# \frac{m\,|J|}{q(w, \delta)}\Big),$$
#
# where $q$ is the density of the proposal, and $m$ counts the choices of a parent. The Jacobian $J$
# is block triangular, because the weights do not depend on $\mu$ or $\delta$. The block of each
# column's means has determinant $(1 - w) + w = 1$. We work with $\log \gamma$, so
#
# $$|J| = \begin{vmatrix} 1 & -1/(1-w) \\ 1 & 1/w \end{vmatrix} = \frac{1}{w(1-w)}.$$
#
# Under `journal`, each component has its own variance $s_j^2$. The children's is centred on
# $s_j^2 - w(1-w)\delta_j^2$, which preserves the total variance, and multiplies $|J|$ by
#
# $$\prod_j \frac{s_j^2}{s_j^2 - w(1-w)\,\delta_j^2}.$$

# %% tags=["hide-input"]
journal = mixdc.Prior.of("journal")
layout, w, delta = target.layout, 0.3, np.array([0.5, -0.4])
parent = np.array([2.0, 0.5, 1.0, 0.2, -0.3])  # log weight, log precisions, means
jacobians = {}
for name, model_prior in {"paper": prior, "journal": journal}.items():
    parameters = build_ordered_target(lower, upper, model_prior)[1].prior

    def split(x, parameters=parameters):
        """Map (parent, w, differences) to both children, with mixdc's own code."""
        children = np.empty((2, layout.size))
        split_merge._split_component.py_func(layout, parameters, x[:5], x[5], x[5:], *children)
        return children.ravel()

    inputs = np.r_[parent, w, 0, 0, delta]
    variance = np.exp(-parent[layout.log_precisions])
    factors = 1 if model_prior.shared_scales else variance / (variance - w * (1 - w) * delta**2)
    log_jacobian = split_merge._compute_log_jacobian.py_func(
        layout, parent, w, *split(inputs).reshape(2, -1)
    )
    jacobians[name] = {
        "formula": np.prod(factors) / (w * (1 - w)),
        "finite differences": abs(np.linalg.det(differentiate(split, inputs, 1e-5))),
        "mixdc": np.exp(log_jacobian),
    }
jacobians = pd.DataFrame(jacobians).T
assert np.allclose(jacobians.div(jacobians.formula, axis=0), 1)
page.display_markdown(f"Here is $|J|$ for one split with $w$ = {w}, computed in three ways.")
page.display_table(jacobians, "jacobians", digits=5)

# %% [markdown]
# To see what splits and merges add, we run three samplers on a longer parabola, each once from
# $m = 1$ and once from $m = 40$. The last is the iteration that `mixdc.fit` runs, with the tuning
# that its default warm-up chooses for this table.


# %% tags=["hide-input"]
class AdaptationWithoutSplitMerge(Adaptation):
    split_merge_attempts = 0


table = simulate_parabola(curve_rows)
curve = compute_intervals(table, table)
stage, stop_flag = (
    warmup.Stage(*build_ordered_target(*curve, prior), config.CHEAP_WARMUP),
    np.zeros(1, bool),
)
tuned = warmup.start_chain(rng, stage, 40, stop_flag)
for _ in warmup.run_warmup(tuned, [stage]):
    pass


def trace_component_count(adaptation, m):
    if adaptation is None:
        return [m] + [draw["m"] for draw in run_gibbs(*curve, m, curve_draws)]
    chain, trace = replace(warmup.start_chain(rng, stage, m, stop_flag), adaptation=adaptation), [m]
    chain.state.sigma[:], chain.state.components[:, layout.log_precisions] = 1, 0  # as in run_gibbs
    for _ in range(curve_draws):
        chain.iterate()
        trace.append(len(chain.state.components))
    return trace


samplers = {
    "Gibbs": None,
    "mixdc, no split-merge": AdaptationWithoutSplitMerge(**asdict(tuned.adaptation)),
    "mixdc": tuned.adaptation,
}
traces = {(name, m): trace_component_count(samplers[name], m) for name in samplers for m in (1, 40)}
late_means = pd.Series(
    {key: np.mean(trace[curve_draws // 2 :]) for key, trace in traces.items()}
).unstack()
gaps = abs(late_means[40] - late_means[1])
assert gaps["mixdc"] < gaps["Gibbs"] / 2

figures, axes = create_panels(3, (2.7, 2.6))
for ax, name, color in zip(axes, samplers, [ORANGE, PINK, BLUE], strict=True):
    ax.plot(traces[name, 40], color=color, linewidth=1, label="from 40")
    ax.plot(traces[name, 1], color=BLACK, linewidth=0.8, label="from 1")
    ax.set(title=name, xlabel="iteration", ylabel="components $m$")
    ax.set_ylim(0, 1.3 * max(map(max, traces.values())))
    ax.legend(loc="upper right")
summaries = {name: f"{late_means[1][name]:.1f} and {late_means[40][name]:.1f}" for name in samplers}
page.display_figure(
    figures,
    "two_starts",
    caption=f"The number of components on {curve_rows:,} rows. Over the second half of the run, "
    "the two starts give means of "
    + nb.format_list(f"{summary} ({name})" for name, summary in summaries.items())
    + f". Here `mixdc` takes {tuned.adaptation.step_count} leapfrog steps and proposes "
    f"{tuned.adaptation.split_merge_attempts} splits or merges in each iteration. A flat trace can "
    "look like convergence, and only a second start exposes it.",
    alt_text=[
        f"Two traces of m under {name}, which end near {text}." for name, text in summaries.items()
    ],
)

# %% [markdown]
# ## When each component has its own scale
#
# `journal` gives component $k$ the scale $\sigma_j/\sqrt{\nu_{kj}}$, with a prior on $\nu_{kj}$.
# The trajectory moves those scales given $\sigma_j$, and a Metropolis step moves $\sigma_j$ given
# them. With many components and few rows each constrains the other, as the latent values did. So a
# *rescaling* move multiplies $\sigma_j$ and all the scales by one random factor. The $\nu_{kj}$ do
# not change, so only the likelihood and the prior of $\sigma_j$ enter its acceptance ratio.

# %% tags=["hide-input"]
table, crowded_prior = simulate_parabola(30), replace(journal, fixed_components=40)
target = build_ordered_target(*compute_intervals(table, table), crowded_prior)[1]
effective_sizes = []
for attempt_count in (0, RESCALING_ATTEMPTS):
    state = SimulationDesign(crowded_prior, len(table), level_counts=()).sample_state(rng)
    schedule, trace = Schedule(rescaling=attempt_count, telescoping=1, sigma=2, hamiltonian=1), []
    for _ in range(BURN_IN + binary_draws):
        state = simulation.apply_schedule(schedule, rng, target, state)
        trace.append(state.sigma[0])
    effective_sizes.append(float(array_stats.ess(np.array([trace[BURN_IN:]]))))
assert effective_sizes[1] > 2 * effective_sizes[0]
page.display_markdown(
    "With 40 components and 30 rows, rescaling raises the effective sample size of $\\sigma_1$ "
    f"from {effective_sizes[0]:.0f} to {effective_sizes[1]:.0f} in {binary_draws:,} iterations."
)

# %% [markdown]
# ## The sampler that a fit runs
#
# One iteration applies five moves, in this order.
#
# | Move | What it changes | How often |
# |---|---|---|
# | split-merge | $m$, by one | twice, up to once for each leapfrog step if many are accepted |
# | rescaling | $\sigma_j$ with all its scales | less often as the rows grow |
# | telescoping | $m$, weights, empty components | once: steps 1, 3 and 4, with no latent values |
# | Metropolis on $\sigma$ | $\sigma_j$ given the scales | under `journal` only |
# | Hamiltonian | all components | one trajectory |

# %% tags=["hide-input"]
page.display_markdown(
    "Warm-up starts from about $\\sqrt n$ narrow components, because surplus ones disappear sooner "
    "than missing ones appear, and it tunes the step size and the number of split-merge proposals. "
    "Two chains then run until they agree, as measured by $\\hat R$ "
    "([Vehtari and others, 2021](#References)). It must be at most "
    f"{stopping.R_HAT_THRESHOLD} for the log-likelihood, and for the log density at "
    f"{stopping.PROBE_QUANTILE:.0%} of {stopping.PROBE_ROW_COUNT} distinct rows. None of those, "
    f"nor that of $m$, may exceed {stopping.MAX_R_HAT}."
)

# %% [markdown]
# That is a lot of algebra, and a sampler with a wrong factor still draws plausible pictures. Three
# checks follow.
#
# ## Check 1: an exact posterior
#
# Eight rows have only 4,140 partitions. Given one, the columns are independent, and so are the
# groups given $\sigma_j$. Let $p_{ij}(\mu, \sigma)$ be the normal probability of an interval, or
# the density at a point. Then
#
# $$\begin{aligned} &p(\text{rows}, m) = \sum_{\text{partitions}} P(m, \text{partition}) \\
# &\quad \times \prod_j \int \Pi(d\sigma_j) \prod_{\text{groups } G} I_{Gj}, \end{aligned}$$
#
# $$I_{Gj} = \int \phi(\mu; 0, 1) \prod_{i \in G} p_{ij}(\mu, \sigma_j)\,d\mu.$$
#
# The integrals are one-dimensional, so quadrature is enough. The predictive density of a new row is
# the same sum over nine rows, divided by the sum over eight.


# %% tags=["hide-input"]
def compute_probability(lower, upper, mu, sigma):
    low, high = (lower - mu) / sigma, (upper - mu) / sigma
    density = np.exp(-0.5 * low**2) / (np.sqrt(2 * np.pi) * sigma)
    return np.where(lower == upper, density, ndtr(high) - ndtr(low))


def enumerate_partitions(n):
    """Return every partition of n rows as n groups, each a bit mask of its rows. Some are empty."""
    partitions = [[]]
    for bit in 2 ** np.arange(n):
        joined = [[*p[:k], p[k] | bit, *p[k + 1 :]] for p in partitions for k in range(len(p))]
        partitions = joined + [[*p, bit] for p in partitions]
    return np.array([p + [0] * (n - len(p)) for p in partitions])


def compute_evidence(lower, upper, max_m=80):
    """Return p(rows, m) for m from 1 to `max_m`, up to a constant."""
    groups = enumerate_partitions(len(lower))
    mus, sigmas = np.linspace(-6, 6, 801), np.geomspace(0.03, 50, 50)
    mu_mass = stats.norm.pdf(mus) * (mus[1] - mus[0])
    sigma_mass = stats.gamma.pdf(B / sigmas, A) / sigmas

    def integrate_every_group(low, high, sigma):
        products = np.ones((1, len(mus)))
        for row in compute_probability(low[:, None], high[:, None], mus, sigma):
            products = np.vstack([products, products * row])
        return products @ mu_mass

    likelihood = 1.0
    for low, high in zip(lower.T, upper.T, strict=True):
        integrals = np.array([integrate_every_group(low, high, sigma) for sigma in sigmas])
        likelihood *= sigma_mass @ reduce(np.multiply, (integrals[:, group] for group in groups.T))
    # The prior of a partition depends only on the sizes of its groups.
    sizes = np.sort(np.bitwise_count(groups)).astype(int)
    shapes, inverse_indices = np.unique(sizes, axis=0, return_inverse=True)
    evidence = np.zeros(max_m)
    for shape, total in zip(shapes, np.bincount(inverse_indices.ravel(), likelihood), strict=True):
        m = np.arange(np.count_nonzero(shape), max_m + 1)
        evidence[m - 1] += total * np.exp(compute_log_joint(m, shape[shape > 0]))
    return evidence


queries = pd.DataFrame({"y": [0, 4, 2, 5], "x": [1.0, 4.0, 2.5, 0.0]})
evidence = compute_evidence(lower, upper)
extended_evidence = [
    compute_evidence(*compute_intervals(pd.concat([rows, queries.loc[[i]]]), rows)).sum()
    for i in queries.index
]
exact = np.r_[evidence[:6], np.array(extended_evidence) / rows.x.std()] / evidence.sum()

# %% tags=["hide-input"]
draws = list(run_gibbs(lower, upper, 2, BURN_IN + exact_draws))[BURN_IN:]
query_ends = [end[:, None] for end in compute_intervals(queries, rows)]
densities = [
    compute_probability(*query_ends, draw["mu"], draw["sigma"]).prod(axis=2) @ draw["alpha"]
    for draw in draws
]
samples = {"Gibbs": (np.array([draw["m"] for draw in draws]), np.array(densities) / rows.x.std())}
for name, overrides in {"mixdc": None, "wrong prior": mixdc.Prior(sigma_shape=A - 1)}.items():
    fit = mixdc.fit(rows, kinds, "paper", overrides, chains=1, draws=exact_draws, seed=seed)
    samples[name] = fit.m[0], np.exp(fit.logpdf(queries, per_draw=True)[0])

labels = [f"P(m = {m})" for m in range(1, 7)]
labels += [f"p(y = {row.y}, x = {row.x:g})" for row in queries.itertuples()]
comparison, max_z_scores = pd.DataFrame({"exact": exact}, index=labels), {}
for name, (m, densities) in samples.items():
    comparison[name], error = estimate_mean(np.hstack([m[:, None] == np.arange(1, 7), densities]))
    # A short chain may never visit a rare m, and then its batches show no spread.
    error[:6] = np.maximum(error[:6], np.sqrt(exact[:6] * (1 - exact[:6]) / exact_draws))
    max_z_scores[name] = np.max(abs(comparison[name] - exact) / error)
page.display_table(comparison, "exact_posterior", digits=3)
assert max(max_z_scores["Gibbs"], max_z_scores["mixdc"]) < 5 < max_z_scores["wrong prior"]
page.display_markdown(
    f"Over {exact_draws:,} iterations, the largest error is {max_z_scores['mixdc']:.1f} standard "
    f"errors for `mixdc`, and {max_z_scores['Gibbs']:.1f} for the Gibbs sampler. The last column "
    f"runs `mixdc` with $A$ too small by 1, and misses by {max_z_scores['wrong prior']:.0f}."
)

# %% [markdown]
# ## Check 2: Geweke's joint-distribution test
#
# Enumeration cannot say which move is at fault. The test of [Geweke (2004)](#References) can. Draw
# parameters $\theta$ from the prior, and then alternate two steps:
#
# 1. Draw a new table given $\theta$.
# 2. Update $\theta$ with the move under test, given that table.
#
# If the move is right, both steps preserve the joint distribution of parameters and table. So no
# function of them may drift. We run many short independent chains, and measure each drift in
# standard errors. The tables have five rows, with a censored continuous column, an ordinal one, a
# nominal one and missing values. Each move runs after moves that have passed already.
#
# A test is worth only what it can detect, so we inject two faults. One omits the ratio of $\Pi(m)$
# from the telescoping step. The other omits from the trajectory the Jacobian of the change from
# $1/\sigma$ to $\log \sigma$, which is the same as lowering $A$ by one.

# %% tags=["hide-input"]
MAX_Z_SCORE = 5
sweeps = {
    (model, move): build_test_sweep(move) for model in geweke_models for move in simulation.MOVES
}
sweeps.pop(("paper", "sigma"), None)  # that move skips shared scales
faulty_sweeps = {
    ("paper", "no ratio of Π(m)"): build_test_sweep("telescoping", replace(prior, a10=0.001)),
    ("paper", "no Jacobian"): build_test_sweep("hamiltonian", replace(prior, sigma_shape=A - 1)),
}
z_scores = {}
for (model, name), moves in (sweeps | faulty_sweeps).items():
    traces = simulate_chains(rng, SimulationDesign(mixdc.Prior.of(model)), moves, geweke_chains, 2)
    z_scores[model, name] = pd.Series(compute_z_scores(traces))
largest = pd.Series({key: scores.abs().max() for key, scores in z_scores.items()})
assert largest[list(sweeps)].max() < MAX_Z_SCORE < largest[list(faulty_sweeps)].min()

figure, ax = plt.subplots(figsize=(5.5, 1.2 + 0.24 * len(z_scores)))
ax.axvspan(-MAX_Z_SCORE, MAX_Z_SCORE, color=BLACK, alpha=0.07, linewidth=0)
for row, (key, scores) in enumerate(z_scores.items()):
    color = PINK if key in faulty_sweeps else BLUE
    ax.plot(scores, np.full(len(scores), row), "|", color=color, markersize=8, mew=1.2)
ax.set_yticks(
    range(len(z_scores)), [f"{model}: {name.replace('_', '-')}" for model, name in z_scores]
)
ax.set(xlabel="drift, in standard errors", ylim=(len(z_scores) - 0.4, -0.6))
page.display_figure(
    figure,
    "geweke",
    caption=f"Each tick is one statistic, from {geweke_chains:,} chains, and the band is "
    f"±{MAX_Z_SCORE}. Of the {sum(len(z_scores[key]) for key in sweeps):,} statistics of the real "
    f"moves, the worst drifts by {largest[list(sweeps)].max():.1f} standard errors. The injected "
    "faults reach "
    + nb.format_list(
        f"{largest[key]:.0f} (in “{z_scores[key].abs().idxmax()}”)" for key in faulty_sweeps
    )
    + ".",
    alt_text="All statistics of the real moves lie within the band, and both faults leave it.",
)

# %% [markdown]
# ## Check 3: simulation-based calibration
#
# Geweke's chains start at the truth, so they cannot tell whether a real run ever gets there. For
# that, draw $\theta$ from the prior and a table given $\theta$, and run the whole sampler from its
# usual start ([Talts and others, 2018](#References)). The truth is then one more draw from the
# posterior, so its rank among 19 draws is uniform. Ranks accumulate at both ends if the posterior
# is too narrow or the chain is stuck, and at one end if it is biased.

# %% tags=["hide-input"]
design, ranks, mismatched_ranks = SimulationDesign(journal, row_count=50), [], []
options = RunOptions(chains=1, draws=19, thin=10, progress=False)
for _ in range(calibration_tables):
    truth = design.sample_state(rng)
    observations, counts = design.sample_observations(rng, truth), np.ones(design.row_count)
    result = sample_posterior(observations, counts, design.level_counts, journal, options, rng)
    target, summaries = design.build_target(observations), []
    for state in (truth, design.sample_state(rng)):
        log_likelihood = simulation.evaluate_log_likelihood(target, state)
        log_likelihood -= design.row_count * np.logaddexp.reduce(state.components[:, 0])
        # Uniform noise breaks the ties in m.
        summaries.append([len(state.components) + rng.random(), state.sigma[1], log_likelihood])
    m = result.draws.m[0] + rng.random(options.draws)
    posterior = np.column_stack(
        [m, result.draws.sigma[0, :, 1], result.traces["log_likelihood"][0]]
    )
    ranks.append(np.sum(posterior < summaries[0], axis=0))
    mismatched_ranks.append(np.sum(posterior < summaries[1], axis=0))

heights, mismatched_heights = (
    np.array([np.bincount(column // 2, minlength=10) for column in np.transpose(values)])
    for values in (ranks, mismatched_ranks)
)
p_values = stats.chisquare(heights, axis=1).pvalue
mismatched_p_value = stats.chisquare(mismatched_heights, axis=1).pvalue.min()
assert mismatched_p_value < 1e-4 < p_values.min()

titles = ["components $m$", r"$\sigma$ of the ordinal column", "log-likelihood"]
figures, axes = create_panels(3, (2.7, 2.4))
for ax, title, height, p_value in zip(axes, titles, heights, p_values, strict=True):
    ax.axhspan(*stats.binom.interval(0.99, calibration_tables, 0.1), color=BLACK, alpha=0.1, lw=0)
    ax.bar(np.arange(0.5, 20, 2), height, 1.8, color=BLUE, alpha=0.7)
    ax.set(title=f"{title}\n$p$ = {p_value:.2g}", xlabel="rank of the truth", ylabel="tables")
    ax.set_xticks([0, 5, 10, 15, 19])
page.display_figure(
    figures,
    "calibration",
    caption=f"Ranks in {calibration_tables:,} tables of {design.row_count} rows under `journal`. "
    "If they are uniform, each bar ends in the grey band 99 times in 100. The $p$-values are "
    "from χ² tests of uniformity. Ranking an unrelated draw from the prior instead gives $p$ < "
    "0.0001.",
    alt_text=[
        f"A histogram of ranks, with p-value {p_value:.2g} for uniformity." for p_value in p_values
    ],
)

# %% [markdown]
# ## The answer
#
# Data augmentation samples the posterior correctly, but the latent values and labels that make it
# simple also limit each step to about $1/\sqrt n$. `mixdc` integrates them out. It moves all
# components together along the gradient of the marginal likelihood, and changes their number by
# splits, merges and the telescoping step. It matches an exact posterior, preserves the prior move
# by move, and is calibrated from a cold start. Each of those checks rejects a deliberate fault.
#
# ## Exercises
#
# **Exercise 1.** Show that $[\phi(\ell) - \phi(v)]/[\Phi(v) - \Phi(\ell)]$ is the mean of a
# standard normal variable truncated to $[\ell, v]$. What does a missing value contribute to the
# gradient?
#
# <details><summary>Solution</summary>
#
# Since $\phi'(t) = -t\,\phi(t)$, the integral of $t\,\phi(t)$ from $\ell$ to $v$ is
# $\phi(\ell) - \phi(v)$, and we divide by the interval's probability. A missing value is the
# interval $(-\infty, \infty)$, so $p_{ikj} = 1$ and both numerators vanish. It contributes nothing,
# whereas the Gibbs sampler would impute it, and so take still smaller steps.
#
# </details>
#
# **Exercise 2.** Find the Jacobian of a split under `paper` in terms of the weights $\gamma$
# themselves. Why does the acceptance probability not depend on this choice?
#
# <details><summary>Solution</summary>
#
# The map $(\gamma, w) \mapsto ((1-w)\gamma, w\gamma)$ has determinant
# $(1-w)\gamma + w\gamma = \gamma$. A density of $\log \gamma$ is $\gamma$ times that of $\gamma$,
# so in logarithms the posterior ratio gains the factor
# $\gamma_1\gamma_2/\gamma = w(1-w)\gamma$. Multiplied by $1/[w(1-w)]$, that is $\gamma$ again.
#
# </details>
#
# **Exercise 3.** Suppose that a bug makes the gradient 10% too small. Which of the three checks
# would detect it?
#
# <details><summary>Solution</summary>
#
# None, unless mixing became very poor. The leapfrog steps remain reversible shears for any force
# that depends only on $\theta$, and the acceptance probability uses the true energy, so the chain
# is still exact. It only rejects more. That is why we checked the order of $\Delta H$ separately,
# and why `fit.diagnostics()` reports the acceptance rate.
#
# </details>
#
# ## Limits
#
# - The checks show that the moves target the right posterior, and that runs reach it on small
#   tables. They cannot show that a run has converged on a large one. Read `fit.diagnostics()`, and
#   compare two seeds. [Notebook 06](06_contraction_experiments.ipynb) checks larger tables.
# - They hold fixed the standardization, which a fit takes from the data.
# - Geweke's test misses a bias much smaller than the injected ones. `pytest --long` runs it, and
#   the exact comparison for both models, at greater length.
# - Mixing is measured here in iterations. An iteration of `mixdc` does more work than one of the
#   Gibbs sampler; [notebook 10](10_benchmarks.ipynb) measures time.
# - The more columns a table has, the fewer splits and merges are accepted. Then $m$ relies on the
#   telescoping step and on warm-up, and a fit may report that it has not converged.
#
# ## References
#
# - Norets, A. and Pelenis, J. (2018).
#   [Adaptive Bayesian estimation of mixed discrete-continuous distributions under smoothness and
#   sparsity](https://irihs.ihs.ac.at/4711/). IHS working paper 342.
# - Albert, J. H. and Chib, S. (1993). Bayesian analysis of binary and polychotomous response data.
#   *Journal of the American Statistical Association* 88, 669–679.
# - Frühwirth-Schnatter, S., Malsiner-Walli, G. and Grün, B. (2021).
#   [Generalized mixtures of finite mixtures and telescoping
#   sampling](https://doi.org/10.1214/21-BA1294). *Bayesian Analysis.*
# - Geweke, J. (2004). Getting it right: joint distribution tests of posterior simulators. *Journal
#   of the American Statistical Association.*
# - Neal, R. M. (2011). [MCMC using Hamiltonian dynamics](https://arxiv.org/abs/1206.1901). In
#   *Handbook of Markov Chain Monte Carlo.*
# - Richardson, S. and Green, P. J. (1997). On Bayesian analysis of mixtures with an unknown number
#   of components. *Journal of the Royal Statistical Society B* 59, 731–792.
# - Talts, S., Betancourt, M., Simpson, D., Vehtari, A. and Gelman, A. (2018).
#   [Validating Bayesian inference algorithms with simulation-based
#   calibration](https://arxiv.org/abs/1804.06788).
# - Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. (2021).
#   [Rank-normalization, folding, and localization](https://doi.org/10.1214/20-BA1221): an improved
#   R-hat for assessing convergence of MCMC. *Bayesian Analysis* 16, 667–718.

# %% [markdown]
# Previous: [03 The prior](03_prior.ipynb) ·
# Next: [05 Why the posterior contracts](05_contraction_theory.ipynb)

# %% tags=["hide-input"]
page.display_footer(globals())
