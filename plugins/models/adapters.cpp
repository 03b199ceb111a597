#include "models/adapters.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

namespace models::adapters {
namespace {

struct Lora {
  explicit Lora(th_string options) {
    const auto table = nlohmann::json::parse(th::view(options));
    rank = table.value("lora_rank", 0.0);
    alpha = table.value("lora_alpha", rank);
    targets = table.value("lora_targets", std::set<std::string>());
  }

  double rank;
  double alpha;
  std::set<std::string> targets;
};

th_error* describe(th_string options, const th_sink* description) {
  return th::guard([&] {
    const Lora lora(options);
    if (lora.rank == 0) return;
    th::write(description, fmt::format("LoRA of rank {} and alpha {} on {}", lora.rank, lora.alpha,
                                       fmt::join(lora.targets, ", ")));
  });
}

th_error* read_merged(th_string options, const char* parameter, const th_weight_source* stored,
                      th_tensor** weight) {
  const auto find = [&](const std::string& name) {
    return th::Tensor::from(
        [&](th_tensor** found) { th::check(stored->read(stored->context, name.c_str(), found)); });
  };
  return th::guard([&] {
    const Lora lora(options);
    *weight = merged(parameter, lora.alpha / std::max(lora.rank, 1.0), find).release();
  });
}

}  // namespace

th::Tensor merged(const std::string& name, double scale, const Lookup& find) {
  const std::string module = name.substr(0, name.rfind('.') + 1);
  if (name.starts_with(module + "lora_")) return {};
  th::Tensor value = find(name);
  const th::Tensor a = value && name == module + "weight" ? find(module + "lora_a") : th::Tensor();
  if (!a) return value;
  return value.call("addmm", find(module + "lora_b"), a, th::keyword("alpha", scale));
}

const th_adapters kTable{sizeof(th_adapters), describe, read_merged};

}  // namespace models::adapters
