add_library(trainhost_plugin_api INTERFACE)
add_library(trainhost::plugin_api ALIAS trainhost_plugin_api)
target_include_directories(trainhost_plugin_api INTERFACE include)

include(cmake/TrainhostPlugin.cmake)
add_subdirectory(examples)
add_subdirectory(templates)

# The kit, where an installation has it, so that a plugin can be built against the build folder too.
set(package "${PROJECT_BINARY_DIR}/lib/cmake/trainhost")
get_target_property(torch_library torch_cpu LOCATION)
get_target_property(c10_library c10 LOCATION)
set(libtorch_libraries ${torch_library} ${c10_library})
set(libtorch_includes
  ${TORCH_INSTALL_PREFIX}/include ${TORCH_INSTALL_PREFIX}/include/torch/csrc/api/include)
configure_file(cmake/trainhostConfig.cmake.in "${package}/trainhostConfig.cmake" @ONLY)
configure_file(cmake/trainhost.pc.in "${PROJECT_BINARY_DIR}/lib/pkgconfig/trainhost.pc" @ONLY)
configure_file(cmake/TrainhostPlugin.cmake "${package}" COPYONLY)
configure_file(cmake/exports.map "${package}" COPYONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${package}/trainhostConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/trainhost")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/templates"
  "${PROJECT_BINARY_DIR}/share/trainhost/templates" SYMBOLIC)
