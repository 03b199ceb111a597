// An optimizer's members; optimizer.h explains them.
//
//   void step(const th::Update& update);
//   std::vector<th::Slot> declare(const th_parameter& parameter);     // optional
//   static constexpr uint32_t kFlags = TH_OPTIMIZER_ELEMENTWISE;      // optional
//   static constexpr double kFineTuningRate, kAdapterRate;            // optional
#pragma once

#include <trainhost/optimizer.h>

#include <trainhost/parameter.hpp>
#include <trainhost/plugin.hpp>

namespace th {

struct Slot {
  const char* name;
  Shape shape;
};

inline Shape shape_of(const th_parameter& parameter) {
  return {std::begin(parameter.shape), std::begin(parameter.shape) + parameter.rank};
}

struct Trainable {
  std::string_view name;
  th_role role;
  Tensor value;
  Tensor gradient;
  std::vector<Tensor> slots;
  int64_t updates;
  Tensor copy;
};

struct Update {
  explicit Update(const th_update& update)
      : rate(update.rate),
        gradient_scale(update.gradient_scale),
        device_scale(Tensor::share(current(update).device_scale)) {
    for (const th_trainable& each : current_array(update.parameters, update.parameter_count)) {
      parameters.push_back({each.name, each.role, Tensor::share(each.value),
                            Tensor::share(each.gradient), share_all(each.slots, each.slot_count),
                            each.updates, Tensor::share(each.copy)});
    }
  }

  std::vector<Trainable> parameters;
  double rate;
  double gradient_scale;
  Tensor device_scale;
};

template <class Class>
th_plugin optimizer(About about) {
  using detail::on;
  auto table = sized<th_optimizer>();
  table.step = [](void* instance, const th_update* update) {
    return on<Class>(instance, [&](Class& self) { self.step(Update(*update)); });
  };
  if constexpr (requires { Class::kFlags; }) table.flags = Class::kFlags;
  if constexpr (requires { Class::kFineTuningRate; }) {
    table.fine_tuning_rate = Class::kFineTuningRate;
  }
  if constexpr (requires { Class::kAdapterRate; }) table.adapter_rate = Class::kAdapterRate;
  if constexpr (requires { &Class::declare; }) {
    table.declare = [](void* instance, const th_parameter* parameter, const th_slot_sink* slots) {
      return on<Class>(instance, [&](Class& self) {
        for (const Slot& slot : self.declare(*parameter)) {
          check(slots->add(slots->context, slot.name, slot.shape.data(), slot.shape.size()));
        }
      });
    };
  }
  return detail::describe<Class>(TH_KIND_OPTIMIZER, std::move(about), table);
}

}  // namespace th
