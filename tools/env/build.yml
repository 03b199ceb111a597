# What it takes to build and run trainhost.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=14.3.0
  - cmake=4.4.3
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  - pkg-config=0.29.2
  - libtorch=2.14.1=cpu_mkl*
  - libboost-devel=1.90.0
  - tomlplusplus=3.3.0
  - catch2=3.16.0
  - libhwy=1.4.0
  - libsentencepiece=0.2.1
  - pcre2=10.47
  - libutf8proc=2.11.3
  - libcurl=8.23.0
  - cpp-httplib=0.43.2
  - nlohmann_json=3.12.0
  - dlpack=1.3
  - fmt=12.1.0
  - xxhash=0.8.3
  - zlib=1.3.2
  - zstd=1.5.7
  - icu=78.3
  - libparquet=25.0.0
  - llama.cpp=9222=cpu_mkl* # for ggml, which writes GGUF, and for the tests
  # The runners' sandbox, and the languages that they run.
  - bubblewrap=0.11.1
  - gtest=1.18.0
  - openjdk=25.0.2
  - python=3.13
