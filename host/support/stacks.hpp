#pragma once

#include <string>
#include <vector>

namespace trainhost {

struct ThreadStack {
  int id = 0;
  // "the task 'clm' in prepare", if it is within a plugin's call.
  std::string call;
  // The innermost first. Empty if the thread did not answer.
  std::vector<std::string> frames;
};

// Of every other thread of this process, the main one first. Each is interrupted by a signal.
std::vector<ThreadStack> stacks_of_other_threads();

}  // namespace trainhost
