# The two peers of 10_benchmarks that cannot share its environment: np needs R, and lace needs
# pandas 2 and has no build for Python 3.15.
#   conda env create --prefix data/peers --file notebooks/peers/environment.yml
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - r-np
  - pip
  - pip:
      - pylace>=0.10.1
