# tools/package builds this, with the versions that tools/env/build.yml pins.
package:
  name: trainhost
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    env:
      CCACHE_DIR: ${{ env.get("CCACHE_DIR", default="") }}
      CCACHE_SLOPPINESS: include_file_ctime,include_file_mtime
      CCACHE_COMPILERCHECK: content
    content:
      - >-
        cmake -B build -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX"
        -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"
        -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DTRAINHOST_TESTS=OFF
      - cmake --build build --target product --parallel "$CPU_COUNT"
      - cmake --install build

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - ccache
    - cmake
    - ninja
  host:
    - cpp-httplib
    - dlpack
    - fmt
    - icu
    - libboost-devel
    - libcurl
    - libhwy
    - libparquet
    - libsentencepiece
    - libtorch
    - libutf8proc
    - llama.cpp # for ggml, which writes GGUF
    - nlohmann_json
    - pcre2
    - tomlplusplus
    - xxhash
    - zlib
    - zstd
  run:
    - bubblewrap
    # Native plugins, the bundled models among them, take no other version.
    - ${{ pin_compatible("libtorch", exact=True) }}
    - ${{ pin_compatible("llama.cpp", exact=True) }}
    - ${{ pin_compatible("libsentencepiece", upper_bound="x.x.x") }}

tests:
  - script:
      - trainhost run "$PREFIX/share/trainhost/configs/quickstart.toml" --dry-run

about:
  summary: A C++ trainer for language and translation models, made of plugins
  license: MIT
  license_file: LICENSE
