# trainhost_add_plugin(<kind> <name> SOURCES <file>... [LINK <library>...] [DIRECTORY <folder>])
#
# Adds the target <kind>_<name>, which builds <folder>/<kind>/<name>.so: the layout that the host
# searches. The library exports only its entry, and may leave no symbol undefined.
function(trainhost_add_plugin kind name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "DIRECTORY" "SOURCES;LINK")
  if(NOT arg_DIRECTORY)
    set(arg_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost")
  endif()
  set(target ${kind}_${name})
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  add_library(${target} MODULE ${arg_SOURCES})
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
