add_library(ngrams STATIC ngrams.cpp)
target_link_libraries(ngrams PUBLIC trainhost::plugin_api Boost::headers)

bundle(metric bleu SOURCES bleu.cpp LINK ngrams)
bundle(metric chrf SOURCES chrf.cpp LINK ngrams)
bundle(metric entity_f1 SOURCES entity_f1.cpp LINK Boost::headers fmt::fmt)
bundle(metric pass SOURCES pass.cpp)
bundle(metric subtoken SOURCES subtoken.cpp LINK ngrams)
