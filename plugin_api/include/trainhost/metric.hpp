// A metric's members; metric.h explains them.
//
//   static constexpr std::array kScores{th_score{"name", true}, ...};
//   std::array<double, kScores.size()> score(std::span<const th::Record> results);
#pragma once

#include <trainhost/metric.h>

#include <trainhost/plugin.hpp>
#include <trainhost/record.hpp>

namespace th {

template <class Class>
th_plugin metric(About about) {
  auto table = sized<th_metric>();
  table.scores = Class::kScores.data();
  table.score_count = Class::kScores.size();
  table.score = [](void* instance, const th_record* results, size_t count, double* values) {
    return detail::on<Class>(instance, [&](Class& self) {
      const std::vector<Record> records(results, results + count);
      std::ranges::copy(self.score(records), values);
    });
  };
  return detail::describe<Class>(TH_KIND_METRIC, std::move(about), table);
}

}  // namespace th
