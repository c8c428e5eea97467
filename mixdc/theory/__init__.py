"""The mathematics of Norets and Pelenis (2018), independent of the estimator.

Equation and lemma numbers follow IHS working paper 342. Import a module by name: this
file imports none of them, so that `mixdc.minimax_rate` needs only NumPy.

- `rates`: the minimax rate (3.2) and the contraction rate (4.17).
- `distances`: total variation, Hellinger and Kullback-Leibler, in the paper's scaling.
- `cells`: the grid of a discrete coordinate, and normal mixtures integrated over it.
- `smoothness`: the Hölder classes of Definition 2.1.
- `lower_bound`: the hypotheses in the proof of Theorem 3.1.
- `scale_prior`: conditions (4.2)-(4.4) on the prior of sigma.
- `truths`: true distributions of known smoothness, for experiments.
"""
