"""Files, plots, notebooks, reports and experiment grids: the layer above the estimator."""
