# The tests also compile the C ones with a bare `cc`, and the Rust one with cargo.
set(folder "${PROJECT_BINARY_DIR}/examples")
# The bundled task has the target task_dpo.
trainhost_add_plugin(task dpo_example SOURCES dpo.cpp DIRECTORY ${folder})
set_target_properties(task_dpo_example PROPERTIES OUTPUT_NAME dpo)
trainhost_add_plugin(task fill_in_the_middle SOURCES fill_in_the_middle.c DIRECTORY ${folder})
trainhost_add_plugin(task focal_loss SOURCES focal_loss.c DIRECTORY ${folder})
trainhost_add_plugin(model bigram SOURCES bigram.c DIRECTORY ${folder})
trainhost_add_plugin(optimizer lion SOURCES lion.c DIRECTORY ${folder})
trainhost_add_plugin(logger watch SOURCES watch.c DIRECTORY ${folder})

# A test builds this one against an installation. The target gives clang-tidy its compile command.
if(TARGET hwy::hwy)
  trainhost_add_plugin(model gated_attention SOURCES gated_attention/gated_attention.cpp
    LINK trainhost::models DIRECTORY ${folder})
  set_target_properties(model_gated_attention PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
