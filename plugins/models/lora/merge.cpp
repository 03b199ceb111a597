#include "models/lora/merge.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

#include "models/lora/names.hpp"

namespace models::lora {
namespace {

struct Lora {
  explicit Lora(th_string options) {
    const auto table = nlohmann::json::parse(th::view(options));
    rank = table.value("lora_rank", 0.0);
    alpha = table.value("lora_alpha", rank);
    targets = table.value("lora_targets", std::set<std::string>());
    is_fused = table.value("lora_fused", false);
  }

  double rank;
  double alpha;
  std::set<std::string> targets;
  bool is_fused;
};

th_error* describe(th_string options, const th_sink* description) {
  return th::guard([&] {
    const Lora lora(options);
    if (lora.rank == 0) return;
    th::write(description,
              fmt::format("{}LoRA of rank {} and alpha {} on {}", lora.is_fused ? "fused " : "",
                          lora.rank, lora.alpha, fmt::join(lora.targets, ", ")));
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
  if (Site::of_factor(name)) return {};
  th::Tensor value = find(name);
  if (!value || !name.ends_with(".weight")) return value;
  Site site{name.substr(0, name.rfind('.'))};
  if (const th::Tensor a = find(site.a())) {
    return value.call("addmm", find(site.b()), a, th::keyword("alpha", scale));
  }
  const size_t parts = parts_of(site.linear).size();
  for (size_t part = 0; part < parts; ++part) {
    site.part = part;
    const th::Tensor b = find(site.b());
    if (!b) continue;
    const int64_t rows = b.shape()[0];
    const int64_t first =
        part == 0 ? 0 : value.shape()[0] - rows * static_cast<int64_t>(parts - part);
    value = value.call("clone");
    value.call("narrow", 0, first, rows)
        .call("addmm_", b, find(site.a()), th::keyword("alpha", scale));
  }
  return value;
}

const th_adapters kAdapters{sizeof(th_adapters), describe, read_merged};

}  // namespace models::lora
