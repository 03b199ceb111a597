# The build folder is laid out as an installation is, and each part finds the others by relative
# paths. So installing is copying, and the copy may be moved. Programs keep the run paths that they
# were linked with, and find their libraries with no environment activated.
install(PROGRAMS $<TARGET_FILE:trainhost> DESTINATION bin)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/" DESTINATION lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY plugin_api/include/ DESTINATION include)
install(DIRECTORY configs docs plugin_api/examples plugin_api/templates
  DESTINATION share/trainhost USE_SOURCE_PERMISSIONS
  PATTERN .clang-tidy EXCLUDE
  PATTERN target EXCLUDE)
install(PROGRAMS tools/convert_codegen.py DESTINATION share/trainhost/tools)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/trainhost)

# The manual links to files by their paths in the repository. In the installed copy, links to headers
# and examples lead to where those are installed, and links to other sources become plain text.
install(CODE [=[
  file(GLOB pages "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/trainhost/docs/*.md")
  foreach(page IN LISTS pages)
    file(READ "${page}" text)
    string(REPLACE "](../plugin_api/include" "](../../../include" text "${text}")
    string(REGEX REPLACE "]\\(\\.\\./plugin_api/(examples|templates)" "](../\\1" text "${text}")
    string(REGEX REPLACE
      "\\[([^][]*)]\\(\\.\\./(cmake|gpu_kernels|host|plugin_api|plugins|tests|textio|tools)[^)]*\\)"
      "\\1" text "${text}")
    file(WRITE "${page}" "${text}")
  endforeach()
]=])
