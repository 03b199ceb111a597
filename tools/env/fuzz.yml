# What tools/fuzz-jinja needs beside the build environment. CI does not install it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
