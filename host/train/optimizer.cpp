#include "host/train/optimizer.hpp"

#include "host/support/error.hpp"

namespace trainhost {

void Optimizer::Entry::add_slot(const char* name, const int64_t* shape, size_t rank) {
  const std::string full_name = fmt::format("{}:{}", parameter->declared.name, name);
  if (std::ranges::count(slots, full_name, &Slot::name) > 0) {
    fail("the slot '{}' is declared twice", full_name);
  }
  slots.push_back({full_name, {shape, shape + rank}});
}

Optimizer::Optimizer(const Section& section, const Parameters& parameters,
                     const Checkpoint* resumed)
    : plugin_(section) {
  plugin_.require({{"step", plugin_.table().step != nullptr}});
  plugin_.restore(resumed);
  for (const Parameter& parameter : parameters.all()) {
    if (!parameter.is_trainable) continue;
    Entry& entry = entries_.emplace_back(&parameter);
    const th_parameter declared = parameter.declared.to_abi();
    const th_slot_sink sink{&entry, th::callback<&Entry::add_slot>};
    plugin_.call_if_present("declare", plugin_.table().declare, &declared, &sink);
  }
  if (entries_.empty()) refuse("the model has no parameter to train. Check model.freeze.");
}

int64_t Optimizer::state_size() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) {
    for (const Slot& slot : entry.slots) total += element_count(slot.shape);
  }
  return total;
}

void Optimizer::allocate(const Checkpoint* resumed) {
  for (Entry& entry : entries_) {
    for (Slot& slot : entry.slots) {
      slot.tensor = th::Tensor::zeros(slot.shape);
      entry.handles.push_back(slot.tensor.get());
    }
    if (resumed != nullptr) {
      entry.updates = (*resumed)["updates"].at(entry.parameter->declared.name);
    }
  }
  if (resumed != nullptr) resumed->tensors(Checkpoint::kOptimizer).read_into(slots());
}

void Optimizer::step(double rate, double gradient_scale) {
  std::vector<th_trainable> touched;
  for (Entry& entry : entries_) {
    const Parameter& parameter = *entry.parameter;
    if (!parameter.is_touched()) continue;
    touched.push_back({sizeof(th_trainable), parameter.declared.name.c_str(),
                       parameter.declared.role, parameter.value.get(), parameter.gradient.get(),
                       entry.handles.data(), entry.handles.size(), ++entry.updates});
  }
  if (touched.empty()) return;
  const th_update update{sizeof(th_update), touched.data(), touched.size(), rate, gradient_scale};
  const NoGradients no_gradients;
  plugin_.call("step", plugin_.table().step, &update);
}

NamedTensors Optimizer::slots() const {
  NamedTensors tensors;
  for (const Entry& entry : entries_) {
    for (const Slot& slot : entry.slots) tensors.emplace_back(slot.name, slot.tensor);
  }
  return tensors;
}

Json Optimizer::update_counts() const {
  Json counts = Json::object();
  for (const Entry& entry : entries_) counts[entry.parameter->declared.name] = entry.updates;
  return counts;
}

}  // namespace trainhost
