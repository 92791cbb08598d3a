# From a clone: micromamba create -f environment.yml
# pyproject.toml holds the one list of dependencies.
name: pdetext
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - --editable .[all]
