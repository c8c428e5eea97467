use_extras: true
max_row_count: 2000
replications: 50
study_row_count: 600
run: {}
study_run: {chains: 6, draws: 12}
