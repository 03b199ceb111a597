#pragma once

#include <deque>
#include <trainhost/parameter.hpp>

#include "host/checkpoint/safetensors.hpp"

namespace trainhost {

int64_t element_count(const th::Shape& shape);

struct Parameter {
  th::Parameter declared;
  bool is_trainable = true;
  th::Tensor value{};
  th::Tensor gradient{};
  // Its place in the flat buffers, and its gradient's version when that was last cleared.
  int64_t offset = 0;
  int64_t cleared_version = 0;

  int64_t size() const { return element_count(declared.shape); }
  // Whether a backward pass has reached it since its gradient was cleared.
  bool is_touched() const;
};

// The parameters of a model and its tasks, in one flat buffer, with their gradients in another.
class Parameters {
 public:
  // The parameters that one plugin declared, in its order, tied ones included.
  class Group {
   public:
    Group(Parameters& all, std::string prefix) : all_(all), prefix_(std::move(prefix)) {}

    th_parameter_sink sink() { return {this, th::callback<&Group::add>}; }
    std::vector<th_tensor*> handles() const;

   private:
    void add(const th_parameter* declared);

    Parameters& all_;
    std::string prefix_;
    std::vector<const Parameter*> members_;
  };

  const std::deque<Parameter>& all() const { return all_; }
  int64_t count(bool only_trainable = false) const;

  // Returns whether the glob matched any.
  bool freeze(const std::string& glob);

  // The values are zero until they are initialised or read.
  void allocate();
  void allocate_gradients();
  // Each element is a function of the seed, the parameter's name and the element's index.
  void initialize(uint64_t seed) const;

  const th::Tensor& values() const { return values_; }
  // The parameters by name, as parts of `values` or of a buffer like it.
  NamedTensors named(const th::Tensor& flat) const;

  double gradient_norm() const;
  void clear_gradients();

 private:
  std::deque<Parameter> all_;
  th::Tensor values_;
  th::Tensor gradients_;
};

}  // namespace trainhost
