# With TRAINHOST_CUDA=1 these take the place of the same packages in build.yml. LibTorch brings NCCL
# along.
dependencies:
  - libtorch=2.10.0=cuda130*
  - libparquet=24.0.0 # the newest that shares its Abseil with this LibTorch
  - llama.cpp=8646=cpu_mkl* # and its MKL
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
