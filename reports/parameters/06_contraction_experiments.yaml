regimes:
  - both coarse
  - one rough, one fine
  - fine by binary
  - both fine
  - coarse by continuous
  - coarse by very smooth
sizes: [500, 2000, 8000, 32000]
replications: [5, 3, 3, 2]
rough_sizes: [1000, 4000]
rough_replications: 2
auto_sizes: [500, 2000]
auto_replications: 2
n_jobs: 2
