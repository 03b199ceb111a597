bundle(task clm SOURCES clm.cpp)
