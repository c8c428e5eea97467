n_random_cases: 5000
n_points: 50000
resolution: 160
