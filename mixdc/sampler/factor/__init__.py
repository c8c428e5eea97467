"""The Gibbs sampler of `auto`, a mixture of factor analysers. `sweep` lists its moves."""
