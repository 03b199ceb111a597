bundle(reward answer SOURCES answer.cpp LINK regex)
bundle(reward command SOURCES command.cpp subprocess.cpp
  LINK file_descriptor Boost::headers fmt::fmt nlohmann_json::nlohmann_json)
bundle(reward metric SOURCES metric.cpp)
bundle(reward regex SOURCES regex.cpp LINK regex)
bundle(reward tests SOURCES tests.cpp)
