add_executable(render_jinja render.cpp)
target_link_libraries(render_jinja PRIVATE jinja)
set_target_properties(render_jinja PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# tools/fuzz-jinja links this with libFuzzer. Here it only has to compile.
add_library(fuzz_jinja OBJECT fuzz.cpp)
target_link_libraries(fuzz_jinja PRIVATE jinja)
