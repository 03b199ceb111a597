# Only these files include LibTorch's headers.
add_library(trainhost_tensor OBJECT
  tensor/autograd.cpp
  tensor/operators.cpp
  tensor/runtime.cpp
  tensor/table.cpp)
target_include_directories(trainhost_tensor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_tensor PRIVATE trainhost::plugin_api trainhost::libtorch fmt::fmt)

file(GLOB sources CONFIGURE_DEPENDS
  checkpoint/*.cpp cli/*.cpp config/*.cpp data/*.cpp decode/*.cpp model/*.cpp plugins/*.cpp
  support/*.cpp train/*.cpp)
add_library(trainhost_host STATIC ${sources})
target_include_directories(trainhost_host PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_host
  PUBLIC trainhost::plugin_api fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE trainhost_tensor trainhost::toml trainhost::xxhash Boost::filesystem
          Boost::program_options Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE cli/command.cpp PROPERTY COMPILE_DEFINITIONS TRAINHOST_VERSION="${PROJECT_VERSION}")

add_executable(trainhost main.cpp)
target_link_libraries(trainhost PRIVATE trainhost_host)
set_target_properties(trainhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(product trainhost)
