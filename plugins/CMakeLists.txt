# A bundled plugin is built as a third party's would be, or left out if a library is missing.
function(bundle kind name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LINK")
  foreach(library IN LISTS arg_LINK)
    if(NOT TARGET ${library})
      message(STATUS "Leaving out the ${kind} plugin '${name}': it needs ${library}")
      return()
    endif()
  endforeach()
  trainhost_add_plugin(${kind} ${name} ${ARGN})
  add_dependencies(product ${kind}_${name})
endfunction()

# Sibling plugins include the code that they share as "KIND/file.hpp", and that which several
# kinds share as "common/file.hpp". No kind includes the files of another.
include_directories(.)

# First, because the kinds link its libraries.
add_subdirectory(common)
add_subdirectory(common/huggingface)
add_subdirectory(common/sandbox)

add_subdirectory(datasets)
add_subdirectory(loggers)
add_subdirectory(metrics)
add_subdirectory(models)
add_subdirectory(monitors)
add_subdirectory(optimizers)
add_subdirectory(rewards)
add_subdirectory(runners)
add_subdirectory(tasks)
add_subdirectory(tokenizers)
