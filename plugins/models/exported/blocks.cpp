#include "models/exported/blocks.hpp"

#include <trainhost/model.h>

#include <ranges>
#include <set>

namespace exported {
namespace {

std::optional<size_t> parameter_in(const Graph& graph, const Argument& argument) {
  const auto found = std::ranges::find(graph.state, argument.value, &State::value);
  if (found == graph.state.end() || !found->is_parameter) return std::nullopt;
  return found - graph.state.begin();
}

// Takes a last linear layer off `nodes`, and makes its input the output.
std::optional<LinearHead> take_head(const Graph& graph, std::span<const Node>& nodes,
                                    ValueId& output) {
  std::span<const Node> rest = nodes;
  ValueId value = output;
  const auto ends_with = [&](std::string_view target) {
    return !rest.empty() && rest.back().target == target &&
           rest.back().outputs == std::vector{value} && !rest.back().lacks_gradient &&
           rest.back().arguments[0].value;
  };
  const auto step_back = [&] {
    value = rest.back().inputs[0];
    rest = rest.first(rest.size() - 1);
  };
  // As in logits.float().
  if (ends_with("torch.ops.aten.to.dtype") && rest.back().arguments[1].constant == at::kFloat) {
    step_back();
  }
  if (!ends_with("torch.ops.aten.linear.default")) return std::nullopt;
  const std::vector<Argument>& arguments = rest.back().arguments;
  const std::optional<size_t> weight = parameter_in(graph, arguments[1]);
  const std::optional<size_t> bias = parameter_in(graph, arguments[2]);
  step_back();
  if (!weight || (arguments[2].value && !bias) || !graph.values[value].is_per_token)
    return std::nullopt;
  nodes = rest;
  output = value;
  return LinearHead{*weight, bias};
}

class Cutter {
 public:
  Cutter(const Graph& graph, std::span<const Node> nodes, ValueId output)
      : graph_(graph),
        nodes_(nodes),
        is_learnt_(graph.values.size()),
        last_use_(graph.values.size()) {
    for (size_t index = 0; index < nodes.size(); ++index) {
      for (const ValueId input : nodes[index].inputs) last_use_[input] = index;
    }
    last_use_[output] = nodes.size();
    for (const State& each : graph.state) is_learnt_[each.value] = each.is_parameter;
    // A write in place can make an earlier tensor depend on a parameter.
    while (spread_learning()) {
    }
  }

  // The nodes before which a block may start.
  std::set<size_t> layer_bounds() const {
    std::set<size_t> bounds;
    std::string_view layer;
    size_t end = 0;
    for (size_t index = 0; index < nodes_.size(); ++index) {
      if (nodes_[index].layer.empty()) continue;
      if (std::exchange(layer, nodes_[index].layer) != nodes_[index].layer) bounds.insert(index);
      end = index + 1;
    }
    if (end < nodes_.size()) bounds.insert(end);
    return bounds;
  }

  // What a cut before this node must hand on, if the host can do that.
  std::optional<std::vector<ValueId>> crossing(size_t cut) const {
    std::vector<ValueId> values;
    std::set<ValueId> bases;
    for (const ValueId value :
         nodes_.first(cut) | std::views::transform(&Node::outputs) | std::views::join) {
      if (!is_learnt(value) || last_use_[value] < cut) continue;
      if (!graph_.values[value].is_per_token || !bases.insert(base_of(value)).second)
        return std::nullopt;
      values.push_back(value);
    }
    if (values.empty() || values.size() > TH_MAX_ACTIVATIONS) return std::nullopt;
    return values;
  }

  Block block_of(size_t begin, size_t end, std::vector<ValueId> inputs,
                 std::vector<ValueId> outputs) const {
    std::set<ValueId> used(outputs.begin(), outputs.end());
    std::set<ValueId> used_bases;
    for (const ValueId output : outputs) used_bases.insert(base_of(output));
    const auto is_recomputed = [&](ValueId value) {
      return !is_learnt(value) && used_bases.contains(base_of(value));
    };
    Block block{{}, std::move(inputs), std::move(outputs), {}};
    for (size_t index = end; index-- > 0;) {
      const Node& node = nodes_[index];
      if (index < begin && std::ranges::none_of(node.outputs, is_recomputed)) continue;
      Block::Call& call = block.calls.emplace_back(&node);
      for (const ValueId input : node.inputs) {
        if (used.insert(input).second) call.freed.push_back(input);
        used_bases.insert(base_of(input));
      }
    }
    std::ranges::reverse(block.calls);
    for (size_t index = 0; index < graph_.state.size(); ++index) {
      if (used.contains(graph_.state[index].value)) block.state.push_back(index);
    }
    return block;
  }

 private:
  ValueId base_of(ValueId value) const { return graph_.values[value].base; }
  bool is_learnt(ValueId value) const { return is_learnt_[base_of(value)]; }

  // Returns whether it has marked any more. What is drawn at random counts as learnt, since it
  // cannot be computed again.
  bool spread_learning() {
    bool has_spread = false;
    for (const Node& node : nodes_) {
      const bool is_random = node.op && node.op->hasTag(at::Tag::nondeterministic_seeded);
      if (!is_random &&
          std::ranges::none_of(node.inputs, std::bind_front(&Cutter::is_learnt, this)))
        continue;
      for (const ValueId output : node.outputs) {
        has_spread |= !is_learnt(output);
        is_learnt_[base_of(output)] = true;
      }
    }
    return has_spread;
  }

  const Graph& graph_;
  std::span<const Node> nodes_;
  // By base: whether it depends on a parameter.
  std::vector<bool> is_learnt_;
  std::vector<size_t> last_use_;
};

}  // namespace

Chain::Chain(const Graph& graph) {
  std::span<const Node> nodes = graph.nodes;
  ValueId output = graph.output;
  head = take_head(graph, nodes, output);

  const Cutter cutter(graph, nodes, output);
  size_t begin = 0;
  std::vector<ValueId> inputs;
  for (const size_t cut : cutter.layer_bounds()) {
    if (const auto outputs = cutter.crossing(cut)) {
      blocks.push_back(cutter.block_of(std::exchange(begin, cut), cut,
                                       std::exchange(inputs, *outputs), *outputs));
    }
  }
  blocks.push_back(cutter.block_of(begin, nodes.size(), inputs, {output}));
}

}  // namespace exported
