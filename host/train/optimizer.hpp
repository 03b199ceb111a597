#pragma once

#include <trainhost/optimizer.h>

#include "host/checkpoint/checkpoint.hpp"
#include "host/model/parameters.hpp"
#include "host/plugins/instance.hpp"

namespace trainhost {

// The optimizer plugin, and the state that the host keeps for it. A rank has the state of the
// pieces that it updates.
class Optimizer {
 public:
  // Asks for the plugin's slots, which take no memory yet.
  Optimizer(const Section& section, const Parameters& parameters, const Checkpoint* resumed);

  const Plugin<th_optimizer>& plugin() const { return plugin_; }
  // The elements in this rank's slots.
  int64_t state_size() const;

  // After the gradients have their memory.
  void allocate(const Checkpoint* resumed);
  // Updates the parameters that any rank's backward pass has touched, and publishes them.
  void step(const std::vector<bool>& touched, double rate, double gradient_scale);

  // Each named "PARAMETER:SLOT".
  Shards slots() const;
  // By parameter.
  Json update_counts() const;

 private:
  struct Entry {
    const Parameter* parameter;
    size_t index;
    // Absent if this rank updates none of it.
    th::Tensor value{};
    th::Tensor gradient{};
    Shards slots{};
    std::vector<th_tensor*> handles{};
    int64_t updates = 0;

    bool is_divided() const { return parameter->spread.is_split || parameter->spread.is_sharded; }
    void add_slot(const char* name, const int64_t* shape, size_t rank);
  };

  void check_suits(const Mesh& mesh) const;

  Plugin<th_optimizer> plugin_;
  const Parameters& parameters_;
  std::vector<Entry> entries_;
};

}  // namespace trainhost
