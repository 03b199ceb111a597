# A program that the host runs for work that is not training, or that is left out if a library is
# missing.
function(add_helper name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  foreach(library IN LISTS arg_LINK)
    if(NOT TARGET ${library})
      message(STATUS "Leaving out the helper '${name}': it needs ${library}")
      return()
    endif()
  endforeach()
  add_executable(helper_${name} ${arg_SOURCES})
  target_include_directories(helper_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(helper_${name} PRIVATE ${arg_LINK})
  set_target_properties(helper_${name} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost/helper")
  add_dependencies(product helper_${name})
endfunction()

add_helper(download
  SOURCES download/cache.cpp download/hub.cpp download/main.cpp download/model.cpp
          download/settings.cpp ../host/support/files.cpp ../host/support/text.cpp
  LINK http_client OpenSSL::Crypto Boost::headers fmt::fmt nlohmann_json::nlohmann_json
       trainhost::plugin_api)
add_helper(plugins-new SOURCES scaffold/main.cpp LINK trainhost::plugin_api Boost::headers fmt::fmt)
add_helper(plugins-verify
  SOURCES common/listing.cpp verify/checks.cpp verify/child.cpp verify/experiments.cpp
    verify/handles.cpp verify/main.cpp verify/model_checks.cpp verify/results.cpp
  LINK trainhost_host)
add_helper(report
  SOURCES report/chart.cpp report/history.cpp report/main.cpp report/page.cpp
  LINK trainhost_host)
add_helper(bench SOURCES throughput/main.cpp LINK trainhost_host)
add_helper(export
  SOURCES export/adapter.cpp export/classifier.cpp export/files.cpp export/form.cpp
    export/huggingface_writer.cpp export/main.cpp export/prompt_layout.cpp
  LINK trainhost_host)
add_helper(export-gguf
  SOURCES gguf/main.cpp gguf/model.cpp gguf/pipeline.cpp gguf/rope.cpp gguf/source.cpp
    gguf/tokenizer.cpp gguf/writer.cpp
  LINK trainhost_host huggingface_tokenizer trainhost::ggml)
if(TARGET helper_export-gguf)
  target_include_directories(helper_export-gguf PRIVATE ../plugins)
endif()
add_helper(judge SOURCES judge/main.cpp LINK trainhost_host textio)
add_helper(extract-functions
  SOURCES functions/definitions.cpp functions/main.cpp functions/sources.cpp
  LINK trainhost_host source_code textio)
add_helper(make-tests
  SOURCES make_tests/driver.cpp make_tests/driver_sources.cpp make_tests/executor.cpp
    make_tests/function.cpp make_tests/harness.cpp make_tests/inference.cpp make_tests/inputs.cpp
    make_tests/main.cpp make_tests/mutants.cpp make_tests/search.cpp make_tests/signature.cpp
    make_tests/values.cpp make_tests/variants.cpp
  LINK trainhost_host sandbox textio)
target_include_directories(helper_extract-functions PRIVATE ../plugins)
if(TARGET helper_make-tests)
  target_include_directories(helper_make-tests PRIVATE ../plugins ${CMAKE_CURRENT_BINARY_DIR})
  # The sandbox looks for sandbox-init beside the program that opens it.
  set_target_properties(helper_make-tests PROPERTIES
    OUTPUT_NAME trainhost-make-tests
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost/runner")
  set_property(SOURCE make_tests/driver_sources.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  foreach(driver IN ITEMS MutantDriver.java driver.cc mutant_driver.py prelude.hh)
    file(READ make_tests/drivers/${driver} text)
    file(CONFIGURE OUTPUT make_tests/${driver}.inc CONTENT "R\"source(@text@)source\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS make_tests/drivers/${driver})
  endforeach()
endif()
add_helper(plugins-show SOURCES common/listing.cpp show/main.cpp LINK trainhost_host)
add_helper(schema
  SOURCES common/listing.cpp schema/json_schema.cpp schema/main.cpp
  LINK trainhost_host)
