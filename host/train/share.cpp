#include "host/train/share.hpp"

namespace trainhost {

std::vector<const Batch*> Share::trained_batches() const {
  std::vector<const Batch*> trained;
  const auto counts = [](const Example& example) { return example.count > 0; };
  if (std::ranges::none_of(answers.examples, counts)) return trained;
  for (const Batch& batch : batches) {
    if (task->has_own_loss() || batch.has_labels()) trained.push_back(&batch);
  }
  return trained;
}

Json Share::digest(const Model& model) const {
  double count = 0;
  int64_t tokens = 0;
  for (const Example& example : answers.examples) {
    count += example.count;
    tokens += example.token_count();
  }
  double flops = 0;
  for (const Batch* batch : trained_batches()) flops += model.flops(*batch);
  Json tallies = Json::array();
  for (const auto& [record, what] : answers.tallies) tallies.push_back(what);
  return {{"count", count},
          {"examples", answers.examples.size()},
          {"tokens", tokens},
          {"flops", flops},
          {"batches", trained_batches().size()},
          {"changes", answers.changes},
          {"kept", answers.kept},
          {"samples", answers.samples},
          {"tallies", tallies},
          {"measures", to_json(answers.measures)}};
}

size_t Share::pool(const Json& digest) {
  pooled.count += digest["count"].get<double>();
  pooled.examples += digest["examples"].get<int64_t>();
  pooled.tokens += digest["tokens"].get<int64_t>();
  pooled.flops += digest["flops"].get<double>();
  const auto append = [&](std::vector<std::string>& list, const char* name) {
    for (const Json& item : digest[name]) list.push_back(item);
  };
  append(pooled.changes, "changes");
  append(pooled.kept, "kept");
  append(pooled.samples, "samples");
  append(pooled.tallies, "tallies");
  pooled.samples.resize(std::min(pooled.samples.size(), Answers::kMaxSamples));
  add_means(pooled.measures, digest["measures"]);
  return digest["batches"];
}

}  // namespace trainhost
