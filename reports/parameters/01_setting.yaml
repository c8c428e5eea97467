n_pairs: 100
n_points: 30000
