add_test_plugin(monitor unreliable SOURCES unreliable.cpp)

add_library(restricted_nvml SHARED restricted_nvml.cpp)
set_target_properties(restricted_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml
  SOVERSION 1
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/nvml")
