exact_draws: 30000
binary_sizes: [100, 300, 1000, 3000, 10000]
binary_draws: 2000
curve_rows: 3000
curve_draws: 500
geweke_models: [paper, journal]
geweke_chains: 300
calibration_tables: 150
