// A monitor's one method; monitor.h explains it.
//
//   void sample(const th::Readings& readings);
#pragma once

#include <trainhost/monitor.h>

#include <trainhost/plugin.hpp>

namespace th {

class Readings {
 public:
  explicit Readings(const th_readings* readings) : readings_(readings) {}

  void add(std::string_view name, double value) const {
    check(readings_->add(readings_->context, borrow(name), value));
  }

  void set_idle(bool is_idle) const {
    check(
        readings_->set_activity(readings_->context, is_idle ? TH_ACTIVITY_IDLE : TH_ACTIVITY_BUSY));
  }

 private:
  const th_readings* readings_;
};

template <class Class>
th_plugin monitor(About about) {
  auto table = sized<th_monitor>();
  table.sample = [](void* instance, const th_readings* readings) {
    return detail::on<Class>(instance, [&](Class& self) { self.sample(Readings(readings)); });
  };
  return detail::describe<Class>(TH_KIND_MONITOR, std::move(about), table);
}

}  // namespace th
