# `trainhost plugins new` copies common/ and one kind's folder. These targets are for the linter.
file(GLOB sources */plugin.cpp)
add_library(plugin_templates OBJECT EXCLUDE_FROM_ALL ${sources})
set_target_properties(plugin_templates PROPERTIES UNITY_BUILD OFF)
target_link_libraries(plugin_templates PRIVATE trainhost::plugin_api)
