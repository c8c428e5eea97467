use_extras: true
use_miceforest: true
imputations: 20
replications: 50
study_row_count: 600
run: {}
survey_run: {}
imputation_run: {chains: 6, draws: 12}
