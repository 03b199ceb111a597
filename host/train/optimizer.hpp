#pragma once

#include <trainhost/optimizer.h>

#include "host/checkpoint/checkpointer.hpp"
#include "host/config/plugin.hpp"
#include "host/train/whole_parameters.hpp"

namespace trainhost {

// The optimizer plugin, and the state that the host keeps for it. A rank has the state of the
// shards that it updates, or of the WholeParameters that it owns.
class Optimizer : public Stateful {
 public:
  // Asks for the plugin's slots, such as Adam's moments, which take no memory yet. The plugin gets
  // its own state from `resumed` before that.
  Optimizer(const Section& section, const Parameters& parameters, const Checkpoint* resumed);

  const Plugin<th_optimizer>& plugin() const { return plugin_; }
  // The elements in this rank's slots, and in the values and gradients that it gathers.
  int64_t state_size() const;

  // Call it after the gradients are allocated, and before `load`.
  void allocate();
  // Updates the parameters that any rank's backward pass has touched, and syncs the weights.
  void step(const std::vector<bool>& touched, double rate, double gradient_scale);
  // Whether the run is on a GPU, and the plugin has TH_OPTIMIZER_QUEUES.
  bool can_queue() const;
  // As `step`, with th_update's `device_scale`. It zeroes the gradients of the master weights.
  void queue_step(const std::vector<bool>& touched, double rate, const th::Tensor& device_scale);
  // Takes a queued step out of the parameters' counts of updates.
  void discount_skipped(const std::vector<bool>& touched);
  bool has_updated() const;

  // The entry has each parameter's number of updates, and the slots go into files.
  Json save(CheckpointDraft& draft) const override;
  void load(const Json& entry, const Checkpoint& checkpoint) override;

 private:
  struct Entry {
    const Parameter* parameter;
    size_t index;
    // Whether the plugin gets a flat shard of the parameter, and whether this rank has its state.
    bool is_divided;
    bool has_state;
    // This rank's shards. Absent if they are empty.
    th::Tensor value{};
    th::Tensor gradient{};
    th::Tensor copy{};
    Shards slots{};
    std::vector<th_tensor*> handles{};
    int64_t updates = 0;

    void add_slot(const char* name, const int64_t* shape, size_t rank);
  };

  // The tensors that the plugin gets for an entry. Absent if another rank updates it.
  struct Operands {
    const Entry* entry;
    th::Tensor value, gradient;
  };

  // `update` has all but the parameters.
  void update_touched(const std::vector<bool>& touched, const th_update& update);
  void gather(std::span<Operands> all) const;
  void scatter(std::span<const Operands> all) const;
  void call_step(std::span<const Operands> all, const th_update& update) const;
  void check_suits(const Section& section) const;
  // Each is named "PARAMETER:SLOT".
  Shards slots() const;

  Plugin<th_optimizer> plugin_;
  const Parameters& parameters_;
  // Only under ZeRO, for a plugin that is not element-wise.
  std::optional<WholeParameters> whole_;
  std::vector<Entry> entries_;
};

}  // namespace trainhost
