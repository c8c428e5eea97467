n_rows: 500
column_counts: [2, 4, 8, 14, 20]
tables: [penguins, wage1, anes96, college, hmda, bfi27]
max_rows: 600
folds: 3
truths:
  - linear, 10 predictors
  - linear, 20 predictors
  - linear, 40 predictors
  - nonlinear
  - heteroscedastic
  - bimodal
replications: 20
study_rows: 1500
n_queries: 150
use_lightgbm: true
run: {}
ablation_run: {chains: 4, draws: 16}
n_jobs: 2
