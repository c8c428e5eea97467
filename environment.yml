# From the repository's root: conda env create -f environment.yml && conda activate mixdc
name: mixdc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.15
  - pip
  # pyproject.toml lists the packages. conda-forge lacks some of them for Python 3.15.
  - pip:
      - -e .[test]
