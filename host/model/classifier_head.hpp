#pragma once

#include <string>
#include <vector>

namespace trainhost {

// A task's linear head, as th_huggingface_head describes it.
struct ClassifierHead {
  // Of its parameters' names, here and in transformers. "weight" or "bias" follows.
  std::string prefix;
  static constexpr const char* kTheirPrefix = "classifier.";

  std::string class_suffix;
  std::vector<std::string> labels;
};

}  // namespace trainhost
