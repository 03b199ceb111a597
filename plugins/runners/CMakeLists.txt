if(NOT TARGET sandbox)
  return()
endif()

# Preloaded into programs that the user's tools build or run, so it needs only the C library.
add_library(candidate-launcher MODULE isolation/launcher.cpp)
target_link_libraries(candidate-launcher PRIVATE Threads::Threads)
target_compile_options(candidate-launcher PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(candidate-launcher PRIVATE
  -static-libstdc++ -static-libgcc -fno-sanitize=all LINKER:--gc-sections)
set_target_properties(candidate-launcher PROPERTIES PREFIX "" SUFFIX ""
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost/runner")

add_library(runner_library STATIC
  detokenize.cpp isolation/isolation.cpp isolation/signature.cpp problem_checks.cpp program.cpp
  runner.cpp)
target_link_libraries(runner_library PUBLIC sandbox)
target_include_directories(runner_library PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(runner_library candidate-launcher)

# The drivers are compiled by the user's own tools, so the plugins hold them as string literals.
foreach(driver IN ITEMS
    Candidate.java Compiler.java Tests.java Values.java boundary.hh candidate.cc tests.cc driver.py)
  file(READ drivers/${driver} text)
  file(CONFIGURE OUTPUT ${driver}.inc CONTENT "R\"source(@text@)source\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS drivers/${driver})
endforeach()

bundle(runner command SOURCES command.cpp LINK runner_library)
bundle(runner cpp SOURCES cpp.cpp cpp_headers.cpp cpp_sources.cpp LINK runner_library)
bundle(runner java SOURCES java.cpp java_compilers.cpp java_sources.cpp LINK runner_library)
bundle(runner python SOURCES python.cpp LINK runner_library)
