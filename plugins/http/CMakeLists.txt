if(TARGET CURL::libcurl)
  add_library(http_client STATIC client.cpp)
  target_link_libraries(http_client PRIVATE CURL::libcurl)
endif()
