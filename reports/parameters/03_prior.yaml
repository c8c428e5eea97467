n_prior_draws: 10000
replications: 4
warmup: 1200
draws: 350
thin: 8
