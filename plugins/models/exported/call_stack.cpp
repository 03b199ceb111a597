#include "models/exported/call_stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <trainhost/error.hpp>

namespace exported {
namespace {

struct Frame {
  // As in a traceback: File "model.py", line 7, in forward
  std::string place;
  std::string source{};

  bool is_forward() const { return place.ends_with(", in forward"); }
  bool is_in(std::string_view folder) const { return place.find(folder) != std::string::npos; }
  bool calls(std::string_view method) const { return source.find(method) != std::string::npos; }
};

// From the outermost on. Unless the export is strict, only functions named `forward` are there.
std::vector<Frame> frames_of(const Json& node) {
  std::vector<Frame> frames;
  std::istringstream trace(node.at("metadata").value("stack_trace", ""));
  for (std::string line; std::getline(trace >> std::ws, line);) {
    if (line.starts_with("File \"")) {
      std::ranges::replace(line, '\\', '/');
      frames.push_back({line});
    } else if (!frames.empty() && frames.back().source.empty()) {
      frames.back().source = line;
    }
  }
  return frames;
}

// From the outermost on. They are stored as "KEY,PATH,CLASS", separated by semicolons.
std::vector<std::string> module_paths_of(const Json& node) {
  std::vector<std::string> paths;
  std::istringstream stack(node.at("metadata").value("nn_module_stack", ""));
  for (std::string entry; std::getline(stack, entry, ';');) {
    const size_t start = entry.find(',') + 1;
    paths.push_back(entry.substr(start, entry.find(',', start) - start));
  }
  return paths;
}

// Whether the frame is known not to be a Function's, even if it is no submodule's.
bool is_accounted_for(const std::vector<Frame>& frames, size_t index) {
  const Frame& frame = frames[index];
  return !frame.is_forward() || (index > 0 && frames[index - 1].calls(".forward(")) ||
         (index + 1 == frames.size() && frame.is_in("/torch/nn/")) ||
         // With this package, transformers wraps functions in modules that it does not register.
         frame.is_in("-packages/kernels/");
}

[[noreturn]] void refuse_function(std::string_view what, std::string_view other_cure = "") {
  throw th::InputError(
      fmt::format("the file lacks the backward pass of {}. Write it in plain operators, such as "
                  "x + (f(x) - x).detach(){}",
                  what, other_cure));
}

}  // namespace

std::string layer_of(const Json& node) {
  for (const std::string& path : module_paths_of(node)) {
    const std::string last = path.substr(path.rfind('.') + 1);
    if (!last.empty() && last.find_first_not_of("0123456789") == std::string::npos) return path;
  }
  return "";
}

void check_no_custom_backward(const Json& node) {
  const std::vector<Frame> frames = frames_of(node);
  std::vector<std::string> forwards;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (frames[i].is_in("/torch/utils/checkpoint.py") && frames[i].is_forward()) {
      throw th::InputError(
          "it uses reentrant checkpointing, whose export has no gradients. Export it without that, "
          "and set train.recompute");
    }
    if (frames[i].calls(".apply(")) {
      refuse_function(fmt::format("the autograd.Function in `{}`", frames[i].source));
    }
    if (!is_accounted_for(frames, i)) forwards.push_back(frames[i].place);
  }
  // One that is called through a helper or an alias shows only as a `forward` without a module.
  const size_t modules = module_paths_of(node).size();
  if (modules > 0 && forwards.size() > modules) {
    refuse_function(
        fmt::format("what seems to be an autograd.Function ({})", forwards.back()),
        ". If it is an nn.Module, make it a submodule, and call that in place of its `forward`");
  }
}

}  // namespace exported
