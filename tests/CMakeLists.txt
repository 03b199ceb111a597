add_custom_target(unit_tests)

# The code here takes longer to optimise than to run.
add_compile_options(-O0)

# Each program of Catch2 tests goes into build/tests/unit, where pytest finds and runs it.
function(add_unit_tests name)
  if(NOT Catch2_FOUND)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name}_tests ${arg_SOURCES})
  target_include_directories(${name}_tests PRIVATE "${PROJECT_SOURCE_DIR}/plugins")
  target_link_libraries(${name}_tests PRIVATE Catch2::Catch2WithMain ${arg_LINK})
  set_target_properties(${name}_tests PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/unit")
  add_dependencies(unit_tests ${name}_tests)
endfunction()

# A plugin that only tests use. They find it through TRAINHOST_PLUGIN_PATH.
function(add_test_plugin kind name)
  trainhost_add_plugin(${kind} ${name} DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins" ${ARGN})
endfunction()

add_subdirectory(host)
add_subdirectory(jinja)
add_subdirectory(parallel)
add_subdirectory(plugin_api)
add_subdirectory(plugins/datasets)
add_subdirectory(plugins/loggers)
add_subdirectory(plugins/metrics)
add_subdirectory(plugins/models)
add_subdirectory(plugins/monitors)
add_subdirectory(plugins/rewards)
add_subdirectory(plugins/tasks)
add_subdirectory(plugins/tokenizers)
add_subdirectory(simulated_gpu)
add_subdirectory(gpu_kernels)
