#include "models/exported/roles.hpp"

#include <regex>

namespace exported {
namespace {

// A norm that is written out in plain operators shows only in its name.
bool belongs_to_norm(const Graph& graph, const State& state) {
  static const std::regex name("norm|(^|[._])ln", std::regex::icase);
  static const std::regex norm(R"(torch\.ops\.aten\.(layer|rms|group)_norm\.default)");
  const auto normalises = [&](const Node& node) {
    return std::ranges::count(node.inputs, state.value) > 0 && std::regex_match(node.target, norm);
  };
  return std::regex_search(state.names[0], name) || std::ranges::any_of(graph.nodes, normalises);
}

}  // namespace

th_role role_of(const Graph& graph, const Chain& chain, size_t index) {
  const State& state = graph.state[index];
  if (!state.is_parameter) return TH_ROLE_BUFFER;
  const auto looks_up = [&](const Node& node) {
    return node.target == "torch.ops.aten.embedding.default" &&
           node.arguments[0].value == state.value;
  };
  if (std::ranges::any_of(graph.nodes, looks_up) || (chain.head && chain.head->weight == index))
    return TH_ROLE_EMBEDDING;
  if (state.stored.sizes.size() >= 2) return TH_ROLE_WEIGHT;
  return state.names[0].find("bias") != std::string::npos ? TH_ROLE_BIAS : TH_ROLE_GAIN;
}

// A norm's gains start out all equal, and training makes them differ.
th_origin origin_of(const Archive& archive, const Graph& graph, const Chain& chain) {
  int64_t gains = 0;
  int64_t trained = 0;
  for (size_t index = 0; index < graph.state.size(); ++index) {
    const State& each = graph.state[index];
    if (role_of(graph, chain, index) != TH_ROLE_GAIN || !belongs_to_norm(graph, each)) continue;
    const at::Tensor values = archive.read(each.stored);
    if (values.numel() < 2) continue;
    ++gains;
    trained += values.min().equal(values.max()) ? 0 : 1;
  }
  if (gains > 0 && 4 * trained <= gains) return TH_ORIGIN_RANDOM;
  return gains > 0 && 4 * trained >= 3 * gains ? TH_ORIGIN_PRETRAINED : TH_ORIGIN_UNKNOWN;
}

}  // namespace exported
