// A metric's methods; metric.h explains them. `score` returns any range of numbers.
//
//   void declare(const th::MetricSetup& setup);
//   std::vector<double> score(std::span<const th::Record> results);
#pragma once

#include <trainhost/metric.h>

#include <trainhost/runner.hpp>

namespace th {

class MetricSetup {
 public:
  explicit MetricSetup(const th_metric_setup* setup) : setup_(setup) {}

  std::string_view language() const { return setup_->language; }
  int32_t beams() const { return setup_->beams; }
  int32_t samples() const { return setup_->samples; }
  bool scores_sentences() const { return setup_->scores_sentences != 0; }

  void add_score(const std::string& name, bool higher_is_better) const {
    check(setup_->add_score(setup_->context, name.c_str(), higher_is_better ? 1 : 0));
  }
  void want_samples() const { setup_->want_samples(setup_->context); }
  Judge runner(std::string_view language) const {
    const th_judge* found = nullptr;
    check(setup_->find_runner(setup_->context, borrow(language), &found));
    return Judge(found);
  }

 private:
  const th_metric_setup* setup_;
};

template <class Class>
th_plugin metric(About about) {
  using detail::on;
  auto table = sized<th_metric>();
  table.declare = [](void* instance, const th_metric_setup* setup) {
    return on<Class>(instance, [&](Class& self) { self.declare(MetricSetup(setup)); });
  };
  table.score = [](void* instance, const th_record* results, size_t count, double* values) {
    return on<Class>(instance, [&](Class& self) {
      const std::vector<Record> records(results, results + count);
      std::ranges::copy(self.score(records), values);
    });
  };
  return detail::describe<Class>(TH_KIND_METRIC, std::move(about), table);
}

}  // namespace th
