# The linters that CI runs.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0 # for its builtin headers
  - llvm-openmp=23.1.3 # for omp.h
  - ruff=0.16.9
  - mypy=2.3.0
  - shellcheck=0.11.0
