"""The exact sampler of the `paper` and `journal` models: mixtures of diagonal normals.

Labels and latent values are integrated out of the likelihood. `sweep` lists the moves, `runner`
drives the chains, and notebooks/04_mcmc derives the method.
"""
