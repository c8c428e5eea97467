population: data/firm_entry_population.csv
n_rows: 500
replications: 15
fixed_m: [1, 2, 4, 6, 10, 20, 30]
variable_run: {}
fixed_run: {chains: 2, warmup: 100, draws: 100}
n_jobs: 2
