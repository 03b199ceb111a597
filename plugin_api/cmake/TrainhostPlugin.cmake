# trainhost_add_plugin(<kind> <name> [NATIVE] SOURCES <file>... [LINK <library>...]
#                      [DIRECTORY <folder>])
#
# Adds the target <kind>_<name>, which builds <folder>/<kind>/<name>.so: the layout that the host
# searches. The folder is by default lib/trainhost in the build folder. The library exports only its
# entry, and may leave no symbol undefined. With NATIVE it links the host's LibTorch.
function(trainhost_add_plugin kind name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "NATIVE" "DIRECTORY" "SOURCES;LINK")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "The usage is: trainhost_add_plugin(<kind> <name> SOURCES <file>...)")
  endif()
  if(NOT arg_DIRECTORY)
    set(arg_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost")
  endif()
  if(arg_NATIVE)
    list(APPEND arg_LINK trainhost::libtorch)
  endif()
  set(target ${kind}_${name})
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  add_library(${target} MODULE ${arg_SOURCES})
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${target} PRIVATE cxx_std_20)
  endif()
  target_link_libraries(${target} PRIVATE trainhost::plugin_api ${arg_LINK})
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${exports}" "LINKER:--no-undefined" "LINKER:--as-needed")
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY "${arg_DIRECTORY}/${kind}"
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LINK_DEPENDS "${exports}")
endfunction()
