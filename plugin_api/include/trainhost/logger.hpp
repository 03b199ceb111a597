// A logger's methods; logger.h explains them. All but the first are optional.
//
//   void report(const th_report& report);
//   void start(const th_run& run);
//   void progress(const th_progress& progress);
//   void text(int64_t step, std::string_view name, std::string_view text);
//   void flush();
//   void finish(th_outcome outcome);
//
// Flags are a member too:
//
//   static constexpr uint32_t kFlags = TH_LOGGER_RETRY;
#pragma once

#include <trainhost/logger.h>

#include <trainhost/plugin.hpp>

namespace th {

inline std::span<const th_number> numbers(const th_report& report) {
  return {report.numbers, report.number_count};
}

template <class Class>
th_plugin logger(About about) {
  using detail::on;
  auto table = sized<th_logger>();
  if constexpr (requires { Class::kFlags; }) table.flags = Class::kFlags;
  table.report = [](void* instance, const th_report* report) {
    return on<Class>(instance, [&](Class& self) { self.report(*report); });
  };
  if constexpr (requires { &Class::start; }) {
    table.start = [](void* instance, const th_run* run) {
      return on<Class>(instance, [&](Class& self) { self.start(*run); });
    };
  }
  if constexpr (requires { &Class::progress; }) {
    table.progress = [](void* instance, const th_progress* progress) {
      return on<Class>(instance, [&](Class& self) { self.progress(*progress); });
    };
  }
  if constexpr (requires { &Class::text; }) {
    table.text = [](void* instance, int64_t step, const char* name, th_string text) {
      return on<Class>(instance, [&](Class& self) { self.text(step, name, view(text)); });
    };
  }
  if constexpr (requires { &Class::flush; }) {
    table.flush = [](void* instance) {
      return on<Class>(instance, [](Class& self) { self.flush(); });
    };
  }
  if constexpr (requires { &Class::finish; }) {
    table.finish = [](void* instance, th_outcome outcome) {
      return on<Class>(instance, [&](Class& self) { self.finish(outcome); });
    };
  }
  return detail::describe<Class>(TH_KIND_LOGGER, std::move(about), table);
}

}  // namespace th
