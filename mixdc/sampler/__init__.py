"""Posterior sampling on arrays. `dispatch` selects a sampler; the other modules are shared."""
