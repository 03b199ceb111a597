#include "host/train/optimizer.hpp"

#include "host/checkpoint/plugin_state.hpp"
#include "host/support/error.hpp"
#include "host/support/phase.hpp"

namespace trainhost {
namespace {

bool is_elementwise(const Plugin<th_optimizer>& plugin) {
  return (plugin.table().flags & TH_OPTIMIZER_ELEMENTWISE) != 0;
}

}  // namespace

void Optimizer::Entry::add_slot(const char* name, const int64_t* shape, size_t rank) {
  Shard slot{fmt::format("{}:{}", parameter->declared.name, name), parameter->placement,
             parameter->shard_spec};
  if (std::ranges::count(slots, slot.name, &Shard::name) > 0) {
    fail("the slot '{}' is declared twice", slot.name);
  }
  const th::Shape asked(shape, shape + rank);
  if (!is_divided) {
    slot.spec = {.shape = asked, .range = {0, has_state ? element_count(asked) : 0}};
  } else if (asked != slot.spec.shape) {
    fail("it is element-wise, so the slot '{}' must have its parameter's shape", slot.name);
  }
  slots.push_back(std::move(slot));
}

Optimizer::Optimizer(const Section& section, const Parameters& parameters,
                     const Checkpoint* resumed)
    : plugin_(section), parameters_(parameters) {
  plugin_.require({{"step", plugin_.table().step != nullptr}});
  check_suits(section);
  if (parameters.mesh().zero > 0 && !is_elementwise(plugin_)) whole_.emplace(parameters);
  load_state(plugin_, resumed);
  for (size_t index = 0; index < parameters.all().size(); ++index) {
    const Parameter& parameter = parameters.all()[index];
    if (!parameter.is_trainable) continue;
    const Placement& placement = parameter.placement;
    Entry& entry = entries_.emplace_back(
        &parameter, index, !whole_ && (placement.is_split || placement.is_sharded),
        whole_ ? whole_->owns(parameter) : parameter.shard_spec.range.size() > 0);
    const th_parameter declared = parameter.declared.to_abi();
    const th_slot_sink sink{&entry, th::callback<&Entry::add_slot>};
    plugin_.call_if_present("declare", plugin_.table().declare, &declared, &sink);
  }
  if (entries_.empty()) refuse("the model has no parameter to train. Check model.freeze.");
}

void Optimizer::check_suits(const Section& section) const {
  if (!is_elementwise(plugin_) && parameters_.mesh().tensor.size() > 1) {
    section.refuse("plugin", fmt::format("is the {}, which needs whole parameters, so it cannot "
                                         "run with parallel.tensor",
                                         plugin_.title()));
  }
  if (!plugin_.has_state()) return;
  // Its ranks would see different parameters, and only one rank's state is saved.
  if (!is_elementwise(plugin_) && parameters_.mesh().zero > 0) {
    section.refuse("plugin", fmt::format("is the {}, which needs whole parameters and keeps state "
                                         "outside its slots, so it cannot run with parallel.zero",
                                         plugin_.title()));
  }
  // Each rate takes a call of `step`, which the plugin might count as an update.
  if (!section.as<OptimizerConfig>().lr_scale.empty()) {
    section.refuse("lr_scale", fmt::format("cannot be used: the {} keeps state outside its slots",
                                           plugin_.title()));
  }
}

int64_t Optimizer::state_size() const {
  int64_t total = 0;
  for (const Shard& slot : slots()) total += slot.spec.range.size();
  for (const Entry& entry : entries_) {
    if (whole_ && entry.has_state) total += 2 * entry.parameter->size();
  }
  return total;
}

void Optimizer::allocate() {
  for (Entry& entry : entries_) {
    const Parameter& parameter = *entry.parameter;
    const Bucket& bucket = parameters_.buckets()[parameter.bucket];
    entry.value = bucket.shard_in(bucket.master(), parameter);
    entry.gradient = bucket.shard_in(bucket.master_gradients(), parameter);
    if (can_queue()) entry.copy = bucket.copy_of(parameter);
    if (!entry.has_state) continue;
    for (Shard& slot : entry.slots) {
      slot.values = th::Tensor::zeros(entry.is_divided ? entry.value.shape() : slot.spec.shape);
      entry.handles.push_back(slot.values.get());
    }
  }
}

void Optimizer::step(const std::vector<bool>& touched, double rate, double gradient_scale) {
  const Phase phase(Phase::kUpdate);
  update_touched(touched, {sizeof(th_update), nullptr, 0, rate, gradient_scale});
  parameters_.sync_weights(true);
}

bool Optimizer::can_queue() const {
  return is_on_gpu() && !whole_ && (plugin_.table().flags & TH_OPTIMIZER_QUEUES) != 0;
}

void Optimizer::queue_step(const std::vector<bool>& touched, double rate,
                           const th::Tensor& device_scale) {
  const Phase phase(Phase::kUpdate);
  update_touched(touched, {sizeof(th_update), nullptr, 0, rate, NAN, device_scale.get()});
  parameters_.all_gather_updated_weights();
}

void Optimizer::discount_skipped(const std::vector<bool>& touched) {
  for (Entry& entry : entries_) entry.updates -= touched[entry.index] ? 1 : 0;
}

void Optimizer::update_touched(const std::vector<bool>& touched, const th_update& update) {
  const NoGradients no_gradients;
  std::vector<Operands> all;
  // Frozen rows have no gradient, but weight decay would move them, so they are put back.
  std::vector<std::pair<const Entry*, th::Tensor>> before;
  for (Entry& entry : entries_) {
    if (!touched[entry.index]) continue;
    ++entry.updates;
    if (entry.parameter->frozen_mask) before.emplace_back(&entry, entry.value.call("clone"));
    all.push_back({&entry, entry.value, entry.gradient});
  }
  gather(all);
  call_step(all, update);
  scatter(all);
  for (const auto& [entry, value] : before) {
    entry->value.call("copy_",
                      th::call("where.self", entry->parameter->frozen_mask, value, entry->value));
    if (entry->copy) entry->copy.call("copy_", entry->value);
  }
}

void Optimizer::gather(std::span<Operands> all) const {
  if (!whole_) return;
  Work pending;
  for (auto& [entry, value, gradient] : all) {
    value = whole_->gather(*entry->parameter, entry->value, pending);
    gradient = whole_->gather(*entry->parameter, entry->gradient, pending);
  }
  pending.wait();
}

void Optimizer::scatter(std::span<const Operands> all) const {
  if (!whole_) return;
  Work pending;
  for (const auto& [entry, value, gradient] : all) {
    whole_->scatter(*entry->parameter, value, entry->value, pending);
  }
  pending.wait();
}

// A rank with no shard calls the plugin too, so that its state is the same on every rank.
void Optimizer::call_step(std::span<const Operands> all, const th_update& update) const {
  std::map<double, std::vector<th_trainable>> by_lr_scale;
  for (const auto& [entry, value, gradient] : all) {
    std::vector<th_trainable>& group = by_lr_scale[entry->parameter->lr_scale];
    if (!value) continue;
    const th::Parameter& declared = entry->parameter->declared;
    group.push_back({sizeof(th_trainable), declared.name.c_str(), declared.role, value.get(),
                     gradient.get(), entry->handles.data(), entry->handles.size(), entry->updates,
                     entry->copy.get()});
  }
  for (const auto& [lr_scale, group] : by_lr_scale) {
    th_update of_group = update;
    of_group.parameters = group.data();
    of_group.parameter_count = group.size();
    of_group.rate *= lr_scale;
    plugin_.call("step", plugin_.table().step, &of_group);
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
