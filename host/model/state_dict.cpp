#include "host/model/state_dict.hpp"

#include "host/support/error.hpp"
#include "host/support/hash.hpp"

namespace trainhost {
namespace {

th_state_dict state_dict_table(const Model& model) {
  return model.plugin().extension<th_state_dict>(TH_STATE_DICT).value_or(th_state_dict{});
}

struct StateDictSink {
  void add(const char* name, th_tensor* weight) {
    all.emplace_back(name, th::Tensor::share(weight));
  }

  std::vector<std::pair<std::string, th::Tensor>> all;
};

}  // namespace

bool has_state_dict(const Model& model) { return state_dict_table(model).write != nullptr; }

th_origin origin_of_weights(const Model& model) {
  const th_state_dict table = state_dict_table(model);
  th_origin origin = table.read_initial != nullptr ? TH_ORIGIN_UNKNOWN : TH_ORIGIN_RANDOM;
  model.plugin().call_if_present("origin", table.origin, &origin);
  return origin;
}

bool load_initial_weight(const Model& model, const Parameter& parameter, const Shard& shard) {
  const Instance& plugin = model.plugin();
  const th_state_dict table = state_dict_table(model);
  if (table.read_initial == nullptr || parameter.belongs_to_task || parameter.has_init_rule) {
    return false;
  }
  if (!shard.values) return true;
  const th::Tensor whole =
      plugin.tensor_from("read_initial", table.read_initial, shard.name.c_str());
  if (!whole || whole.size() != parameter.size()) {
    plugin.blame("read_initial", fmt::format("it gave no values that fit '{}'", shard.name));
  }
  shard.edit([&](int64_t start, std::span<float> run) {
    std::ranges::copy(whole.elements<float>().subspan(start, run.size()), run.begin());
  });
  return true;
}

void initialize_weights(const Predictor& predictor, uint64_t seed) {
  const Shards shards = predictor.parameters().shards();
  for (size_t i = 0; i < shards.size(); ++i) {
    const Parameter& parameter = predictor.parameters().all()[i];
    if (!load_initial_weight(predictor.model(), parameter, shards[i])) {
      initialize(parameter.declared, shards[i], seed);
    }
  }
}

void check_same_module(const Model& model, const Checkpoint& checkpoint) {
  if (!has_state_dict(model)) return;
  const Section& section = model.plugin().section();
  for (const auto& [option, path] : section.input_files()) {
    const Json& read = member(checkpoint["inputs"], fmt::format("{}.{}", section.key(), option));
    if (read.empty() || read.at(0).at("hash") == hash_of_file(path)) continue;
    section.refuse(option, fmt::format("is not the file that {} was trained with. Restore {}, or "
                                       "start a new run with that one as its model.init.",
                                       checkpoint.folder(), path));
  }
}

std::vector<std::pair<std::string, th::Tensor>> state_dict(const Model& model) {
  StateDictSink weights;
  const th_weight_sink sink{&weights, th::callback<&StateDictSink::add>};
  model.plugin().call("write", state_dict_table(model).write, &sink);
  return std::move(weights.all);
}

}  // namespace trainhost
