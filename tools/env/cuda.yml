# With TRAINHOST_CUDA=1 these take the place of the LibTorch in build.yml. It brings NCCL along.
dependencies:
  - libtorch=2.10.0=cuda130*
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
