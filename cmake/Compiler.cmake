set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of a file's time goes to its headers' templates, and a batch of files pays for them once.
option(CMAKE_UNITY_BUILD "Compile each target's files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 14 CACHE STRING "The files in a batch, or 0 for all")
# Without absolute paths in the batches, clones share the compiler cache.
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

# Fields left out of an ABI struct are zero by design, so that warning is off.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
if(TRAINHOST_WERROR)
  add_compile_options(-Werror)
endif()

if(TRAINHOST_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  # These two only call LibTorch and the kernels, and would double the time of the build.
  set(is_spared "$<IN_LIST:$<TARGET_PROPERTY:NAME>,trainhost_tensor$<SEMICOLON>model_operations>")
  foreach(flag IN LISTS sanitizers ITEMS -O0)
    string(REPLACE "," "$<COMMA>" flag ${flag})
    add_compile_options("$<$<NOT:${is_spared}>:${flag}>")
  endforeach()
  add_link_options(${sanitizers})
endif()
