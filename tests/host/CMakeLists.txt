add_unit_tests(host
  SOURCES decode_test.cpp machine_test.cpp parallel_test.cpp sampler_test.cpp secrets_test.cpp
          tensor_test.cpp
  LINK trainhost_host)

add_test_plugin(task scripted SOURCES scripted.cpp)
add_test_plugin(optimizer counting SOURCES counting.cpp)
add_test_plugin(optimizer flipper SOURCES flipper.cpp)
add_test_plugin(optimizer throwing SOURCES throwing.cpp)
