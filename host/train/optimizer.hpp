#pragma once

#include <trainhost/optimizer.h>

#include "host/checkpoint/checkpoint.hpp"
#include "host/model/parameters.hpp"
#include "host/plugins/instance.hpp"

namespace trainhost {

// The optimizer plugin, and the state that the host keeps for it.
class Optimizer {
 public:
  // Asks for the plugin's slots, which take no memory yet.
  Optimizer(const Section& section, const Parameters& parameters, const Checkpoint* resumed);

  const Instance& plugin() const { return plugin_; }
  // The elements in all slots.
  int64_t state_size() const;

  void allocate(const Checkpoint* resumed);
  // Updates the parameters that a backward pass has touched.
  void step(double rate, double gradient_scale);

  // Each named "PARAMETER:SLOT".
  NamedTensors slots() const;
  // By parameter.
  Json update_counts() const;

 private:
  struct Slot {
    std::string name;
    th::Shape shape;
    th::Tensor tensor{};
  };
  struct Entry {
    const Parameter* parameter;
    std::vector<Slot> slots{};
    std::vector<th_tensor*> handles{};
    int64_t updates = 0;

    void add_slot(const char* name, const int64_t* shape, size_t rank);
  };

  Plugin<th_optimizer> plugin_;
  std::vector<Entry> entries_;
};

}  // namespace trainhost
