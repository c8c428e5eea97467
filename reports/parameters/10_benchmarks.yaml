tables: [penguins, wage1, anes96, bfi, nmes, diamonds, cps1988, college, hmda, bfi27, loans]
binary_tables: [nltcs]
binary_directory: data/binary
test_rows: 1500
short_runs: [[1, 6, 2], [1, 12, 4], [1, 28, 6], [2, 28, 6], [2, 60, 8]]
paper_run: {warmup: 60, draws: 40}
peers: [LightGBM, scikit-learn, pyvinecopulib, lace, np, statsmodels, NumPyro]
peer_environment: data/peers
kernel_rows: 300
vine_rows: 1000
lace_seconds: [1, 4]
logpdf_rows: 10000
population: data/firm_entry_population.csv
sample_sizes: [500, 20000]
fixed_m: 11
mixing_run: [200, 300]
scale_rows: [1000, 10000, 100000]
scale_run: {}
column_counts: [20, 60, 200]
level_counts: [50, 150, 500]
iteration_rows: 2000
survey_shapes: [[500, 10], [2000, 20]]
query_rows: 1000
file_suffixes: [.csv, .parquet, .xlsx, .dta, .sav, .xpt]
two_core_tables: []
report_shapes: []
startup_repeats: 1
time_compilation: false
time_limit: 400
n_jobs: 2
