# What it takes to build the conda package. The recipe brings its own compiler and libraries.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63
