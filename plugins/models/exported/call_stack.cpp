#include "models/exported/call_stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <trainhost/error.hpp>

namespace exported {
namespace {

struct Frame {
  // As in a traceback: File "model.py", line 7, in forward
  std::string place;
  std::string source{};

  bool is_in(std::string_view path) const { return place.find(path) != std::string::npos; }
  bool calls(std::string_view name) const { return source.find(name) != std::string::npos; }
  bool is_pytorchs() const { return is_in("/torch/nn/") || is_in("/torch/utils/"); }
  // transformers calls these as modules that it does not register.
  bool is_transformers_function() const {
    return is_in("/transformers/activations.py") || is_in("-packages/kernels/");
  }
};

struct Module {
  std::string path;
  bool is_pytorchs;
};

// Both lists begin with the outermost.
struct CallStack {
  // Unless the export is strict, only functions named `forward` are there.
  std::vector<Frame> frames;
  std::vector<Module> modules;
};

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

// They are stored as "KEY,PATH,CLASS", separated by semicolons.
std::vector<Module> modules_of(const Json& node) {
  std::vector<Module> modules;
  std::istringstream stack(node.at("metadata").value("nn_module_stack", ""));
  for (std::string entry; std::getline(stack, entry, ';');) {
    const size_t start = entry.find(',') + 1;
    modules.push_back({entry.substr(start, entry.find(',', start) - start),
                       entry.find(",torch.nn.modules.") != std::string::npos});
  }
  return modules;
}

void collect_stacks(const Json& graph, std::vector<CallStack>& stacks) {
  for (const Json& node : graph.at("nodes")) {
    const Json& inputs = node.at("inputs");
    const auto nested = std::ranges::find_if(
        inputs, [](const Json& input) { return input.at("arg").contains("as_graph"); });
    if (nested == inputs.end()) {
      stacks.push_back({frames_of(node), modules_of(node)});
    } else {
      collect_stacks(nested->at("arg").at("as_graph").at("graph"), stacks);
    }
  }
}

[[noreturn]] void refuse_function(std::string_view what, std::string_view other_cure = "") {
  throw th::InputError(
      fmt::format("the file lacks the backward pass of {}. Write it in plain operators, such as "
                  "x + (f(x) - x).detach(){}",
                  what, other_cure));
}

void check_no_named_function(const std::vector<Frame>& frames) {
  for (const Frame& frame : frames) {
    if (frame.is_in("/torch/utils/checkpoint.py") && frame.calls("= run_function(")) {
      throw th::InputError(
          "it uses reentrant checkpointing, whose export has no gradients. Export it without that, "
          "and set train.recompute");
    }
    if (frame.calls(".apply(")) {
      refuse_function(fmt::format("the autograd.Function in `{}`", frame.source));
    }
    // Only a strict export has this frame.
    if (frame.is_in("/torch/_functorch/autograd_function.py")) {
      refuse_function(fmt::format("an autograd.Function ({})", frames.back().place));
    }
  }
}

// The places, such as super().forward(x) in a subclass of nn.Linear, that call PyTorch's `forward`.
std::set<std::string> callers_of_pytorchs_forward(const std::vector<CallStack>& stacks) {
  std::set<std::string> places;
  for (const auto& [frames, modules] : stacks) {
    if (frames.size() < 2 || modules.empty() || modules.back().is_pytorchs) continue;
    // An activation is more often made on the spot, as in nn.GELU()(x), than subclassed.
    if (frames.back().is_pytorchs() && !frames.back().is_in("/activation.py")) {
      places.insert(frames[frames.size() - 2].place);
    }
  }
  return places;
}

// A Function that is called through a helper or an alias shows only as a `forward` that belongs to
// no submodule, and that no line has called by name.
void check_no_aliased_function(const CallStack& stack,
                               const std::set<std::string>& callers_of_pytorch) {
  const auto& [frames, modules] = stack;
  if (frames.empty() || modules.empty() || frames[0].is_in("/torch/_dynamo/")) return;
  int64_t unclaimed = std::ranges::count(modules, false, &Module::is_pytorchs);
  for (size_t i = 0; i < frames.size(); ++i) {
    const Frame& frame = frames[i];
    const bool is_called_by_name = i > 0 && frames[i - 1].calls(".forward(") &&
                                   !callers_of_pytorch.contains(frames[i - 1].place);
    if (is_called_by_name || frame.is_pytorchs() || frame.is_transformers_function()) continue;
    if (!frame.place.ends_with(", in forward") || --unclaimed >= 0) continue;
    refuse_function(
        fmt::format("what seems to be an autograd.Function ({})", frame.place),
        ". If it is an nn.Module, make it a submodule, and call that in place of its `forward`");
  }
}

}  // namespace

std::string layer_of(const Json& node) {
  for (const Module& module : modules_of(node)) {
    const std::string last = module.path.substr(module.path.rfind('.') + 1);
    const bool is_number = last.find_first_not_of("0123456789") == std::string::npos;
    if (!last.empty() && is_number) return module.path;
  }
  return "";
}

void check_no_custom_backward(const Json& graph) {
  std::vector<CallStack> stacks;
  collect_stacks(graph, stacks);
  const std::set<std::string> callers_of_pytorch = callers_of_pytorchs_forward(stacks);
  for (const CallStack& stack : stacks) {
    check_no_named_function(stack.frames);
    check_no_aliased_function(stack, callers_of_pytorch);
  }
}

}  // namespace exported
