#include "host/train/optimizer.hpp"

#include "host/checkpoint/plugin_state.hpp"
#include "host/support/error.hpp"
#include "host/support/phase.hpp"

namespace trainhost {

void Optimizer::Entry::add_slot(const char* name, const int64_t* shape, size_t rank) {
  Shard slot{fmt::format("{}:{}", parameter->declared.name, name), parameter->placement,
             parameter->shard_spec};
  if (std::ranges::count(slots, slot.name, &Shard::name) > 0) {
    fail("the slot '{}' is declared twice", slot.name);
  }
  const th::Shape asked(shape, shape + rank);
  if (!is_divided()) {
    const bool is_held = parameter->shard_spec.range.size() > 0;
    slot.spec = {.shape = asked, .range = {0, is_held ? element_count(asked) : 0}};
  } else if (asked != slot.spec.shape) {
    fail("it is element-wise, so the slot '{}' must have its parameter's shape", slot.name);
  }
  slots.push_back(std::move(slot));
}

Optimizer::Optimizer(const Section& section, const Parameters& parameters,
                     const Checkpoint* resumed)
    : plugin_(section), parameters_(parameters) {
  plugin_.require({{"step", plugin_.table().step != nullptr}});
  check_suits(parameters.mesh());
  load_state(plugin_, resumed);
  for (size_t index = 0; index < parameters.all().size(); ++index) {
    const Parameter& parameter = parameters.all()[index];
    if (!parameter.is_trainable) continue;
    Entry& entry = entries_.emplace_back(&parameter, index);
    const th_parameter declared = parameter.declared.to_abi();
    const th_slot_sink sink{&entry, th::callback<&Entry::add_slot>};
    plugin_.call_if_present("declare", plugin_.table().declare, &declared, &sink);
  }
  if (entries_.empty()) refuse("the model has no parameter to train. Check model.freeze.");
}

void Optimizer::check_suits(const Mesh& mesh) const {
  const bool is_elementwise = (plugin_.table().flags & TH_OPTIMIZER_ELEMENTWISE) != 0;
  if (is_elementwise || (mesh.zero == 0 && mesh.tensor.size() == 1)) return;
  plugin_.section().refuse(
      "plugin", fmt::format("is the {}, which needs whole parameters, so it cannot run with {}",
                            plugin_.title(), mesh.zero > 0 ? "parallel.zero" : "parallel.tensor"));
}

int64_t Optimizer::state_size() const {
  int64_t total = 0;
  for (const Shard& slot : slots()) total += slot.spec.range.size();
  return total;
}

void Optimizer::allocate() {
  for (Entry& entry : entries_) {
    const Parameter& parameter = *entry.parameter;
    const Bucket& bucket = parameters_.buckets()[parameter.bucket];
    entry.value = bucket.shard_in(bucket.master(), parameter);
    if (!entry.value) continue;
    entry.gradient = bucket.shard_in(bucket.master_gradients(), parameter);
    if (can_queue()) entry.copy = bucket.copy_of(parameter);
    for (Shard& slot : entry.slots) {
      slot.values = th::Tensor::zeros(entry.is_divided() ? entry.value.shape() : slot.spec.shape);
      entry.handles.push_back(slot.values.get());
    }
  }
}

void Optimizer::step(const std::vector<bool>& touched, double rate, double gradient_scale) {
  const Phase phase(Phase::kUpdate);
  call_step(touched, {sizeof(th_update), nullptr, 0, rate, gradient_scale});
  parameters_.sync_weights(true);
}

bool Optimizer::can_queue() const {
  return is_on_gpu() && (plugin_.table().flags & TH_OPTIMIZER_QUEUES) != 0;
}

void Optimizer::queue_step(const std::vector<bool>& touched, double rate,
                           const th::Tensor& device_scale) {
  const Phase phase(Phase::kUpdate);
  call_step(touched, {sizeof(th_update), nullptr, 0, rate, NAN, device_scale.get()});
  parameters_.all_gather_updated_weights();
}

void Optimizer::discount_skipped(const std::vector<bool>& touched) {
  for (Entry& entry : entries_) entry.updates -= touched[entry.index] ? 1 : 0;
}

void Optimizer::call_step(const std::vector<bool>& touched, th_update update) {
  std::vector<th_trainable> own;
  // Frozen rows have no gradient, but weight decay would move them, so they are put back.
  std::vector<std::pair<const Entry*, th::Tensor>> before;
  for (Entry& entry : entries_) {
    if (!touched[entry.index]) continue;
    ++entry.updates;
    if (!entry.value) continue;
    if (entry.parameter->frozen_mask) before.emplace_back(&entry, entry.value.call("clone"));
    const th::Parameter& declared = entry.parameter->declared;
    own.push_back({sizeof(th_trainable), declared.name.c_str(), declared.role, entry.value.get(),
                   entry.gradient.get(), entry.handles.data(), entry.handles.size(), entry.updates,
                   entry.copy.get()});
  }
  update.parameters = own.data();
  update.parameter_count = own.size();
  const NoGradients no_gradients;
  // A rank with no shard calls it too, so that a plugin's state is the same on every rank.
  if (std::ranges::count(touched, true) > 0) plugin_.call("step", plugin_.table().step, &update);
  for (const auto& [entry, value] : before) {
    entry->value.call("copy_",
                      th::call("where.self", entry->parameter->frozen_mask, value, entry->value));
    if (entry->copy) entry->copy.call("copy_", entry->value);
  }
}

Shards Optimizer::slots() const {
  Shards all;
  for (const Entry& entry : entries_) all.insert(all.end(), entry.slots.begin(), entry.slots.end());
  return all;
}

bool Optimizer::has_updated() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.updates > 0; });
}

void Optimizer::load(const Json& entry, const Checkpoint& checkpoint) {
  for (Entry& each : entries_) each.updates = entry.at(each.parameter->declared.name);
  checkpoint.tensors(Checkpoint::kOptimizer).read_into(slots());
}

Json Optimizer::save(CheckpointDraft& draft) const {
  draft.add_tensors(Checkpoint::kOptimizer, slots());
  if (draft.is_leader()) save_state(plugin_, draft.folder());
  Json counts = Json::object();
  for (const Entry& entry : entries_) counts[entry.parameter->declared.name] = entry.updates;
  return counts;
}

}  // namespace trainhost
