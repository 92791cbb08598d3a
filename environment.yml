# From a clone: micromamba create -f environment.yml
# pyproject.toml holds the one list of dependencies.
name: pdetext
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[all]
