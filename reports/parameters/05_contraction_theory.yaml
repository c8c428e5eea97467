n_trials: 2000
n_mixtures: 10
