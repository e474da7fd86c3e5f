# conda env create -f environment.yml && conda activate gnan
name: gnan
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - --editable .[pinned]
