"""Conditional densities, means, quantiles and simulation, on arrays."""
