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
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/trainhost)
