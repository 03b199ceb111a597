foreach(name IN ITEMS adafactor adamw muon sgd)
  bundle(optimizer ${name} SOURCES ${name}.cpp)
endforeach()
