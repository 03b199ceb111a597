#pragma once

#include <trainhost/optimizer.h>

#include "host/checkpoint/checkpointer.hpp"
#include "host/config/plugin.hpp"
#include "host/model/parameters.hpp"

namespace trainhost {

// The optimizer plugin, and the state that the host keeps for it. A rank has the state of the
// shards that it updates.
class Optimizer : public Stateful {
 public:
  // Asks for the plugin's slots, such as Adam's moments, which take no memory yet. The plugin gets
  // its own state from `resumed` before that.
  Optimizer(const Section& section, const Parameters& parameters, const Checkpoint* resumed);

  const Plugin<th_optimizer>& plugin() const { return plugin_; }
  // The elements in this rank's slots.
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
    // Absent if this rank updates none of it.
    th::Tensor value{};
    th::Tensor gradient{};
    th::Tensor copy{};
    Shards slots{};
    std::vector<th_tensor*> handles{};
    int64_t updates = 0;

    bool is_divided() const {
      return parameter->placement.is_split || parameter->placement.is_sharded;
    }
    void add_slot(const char* name, const int64_t* shape, size_t rank);
  };

  // `update` has all but the parameters.
  void call_step(const std::vector<bool>& touched, th_update update);
  void check_suits(const Mesh& mesh) const;
  // Each is named "PARAMETER:SLOT".
  Shards slots() const;

  Plugin<th_optimizer> plugin_;
  const Parameters& parameters_;
  std::vector<Entry> entries_;
};

}  // namespace trainhost
