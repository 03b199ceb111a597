find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Torch 2.10 REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options filesystem)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(fmt REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(OpenSSL REQUIRED)

# These serve single plugins or the tests, which are left out without them.
find_package(hwy CONFIG QUIET)
find_package(ZLIB QUIET)
find_package(CURL 7.85 QUIET)
find_package(Catch2 3 QUIET)

# Defines trainhost::<name> for a library that ships no CMake package everywhere.
function(trainhost_find name header)
  find_path(${name}_INCLUDE_DIR ${header})
  set(libraries)
  foreach(library IN LISTS ARGN)
    find_library(${library}_LIBRARY ${library})
    list(APPEND libraries ${${library}_LIBRARY})
  endforeach()
  if("${${name}_INCLUDE_DIR};${libraries}" MATCHES "NOTFOUND")
    return()
  endif()
  add_library(trainhost::${name} INTERFACE IMPORTED)
  target_include_directories(trainhost::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(trainhost::${name} INTERFACE ${libraries})
endfunction()

trainhost_find(toml toml++/toml.h)
trainhost_find(xxhash xxhash.h xxhash)
trainhost_find(zstd zstd.h zstd)
trainhost_find(parquet parquet/arrow/reader.h parquet arrow)
trainhost_find(ggml gguf.h ggml-base)
trainhost_find(pcre2 pcre2.h pcre2-8)
trainhost_find(utf8proc utf8proc.h utf8proc)
trainhost_find(sentencepiece sentencepiece_trainer.h sentencepiece sentencepiece_train)
# Only the header is used: the package's own target would add TLS and compression, and link their
# libraries. Its version check accepts no newer minor version, so the version is compared here.
find_package(httplib CONFIG QUIET)
if(httplib_VERSION VERSION_GREATER_EQUAL 0.43 AND NOT HTTPLIB_IS_COMPILED)
  trainhost_find(httplib httplib.h)
endif()
foreach(name IN ITEMS toml xxhash)
  if(NOT TARGET trainhost::${name})
    message(FATAL_ERROR "trainhost needs ${name}: add its prefix to CMAKE_PREFIX_PATH")
  endif()
endforeach()

# Without OpenMP's flag, at::parallel_for compiles to a serial loop and says nothing.
# libstdc++ comes first because the LibTorch in pip's torch exports its own std::filesystem, whose
# remove_all crashes.
add_library(trainhost::libtorch INTERFACE IMPORTED)
target_link_libraries(trainhost::libtorch INTERFACE stdc++ ${TORCH_LIBRARIES} OpenMP::OpenMP_CXX)
