# For tools/gpu-check --pack, which builds against the LibTorch in pip's torch. These take the place
# of LibTorch, Python, and what only Parquet, GGUF and the runners' tests need, in build.yml.
dependencies:
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
  - patchelf=0.17.2
  - python=3.12
  - pip
  - pip:
      - torch==2.11.0
