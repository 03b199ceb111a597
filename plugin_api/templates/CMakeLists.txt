# `trainhost plugins new` copies common/ and one kind's folder. These targets are for the linter.
file(GLOB sources */plugin.cpp)
add_library(plugin_templates OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(plugin_templates PRIVATE trainhost::plugin_api)
