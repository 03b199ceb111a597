// A model's tensors. Components declare them when they are built, and the host binds them later.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <memory>
#include <trainhost/parameter.hpp>

namespace models {

// A handle to a tensor that gets its value in ParameterStore::bind. A default-constructed slot, as
// for an absent bias, always holds an undefined tensor.
class TensorSlot {
 public:
  const at::Tensor& operator*() const { return *tensor_; }
  const at::Tensor* operator->() const { return tensor_.get(); }

 private:
  friend class ParameterStore;

  std::shared_ptr<at::Tensor> tensor_ = std::make_shared<at::Tensor>();
};

class ParameterStore {
 public:
  struct Entry {
    th::Parameter declared;
    TensorSlot slot;
  };

  TensorSlot add_parameter(const th_parameter_sink& sink, const th::Parameter& parameter);

  // A tensor that is computed, and neither trained nor saved, such as a RoPE cache. All callers
  // that give the same key share one tensor.
  TensorSlot add_constant(const std::string& key, std::function<at::Tensor()> compute);

  // Takes the host's tensors, in the order of `add_parameter`, and puts the constants on their
  // device.
  void bind(const std::vector<th::Tensor>& tensors);

  const std::vector<Entry>& parameters() const { return parameters_; }
  // Whether the tensors that are bound all have the same dtype.
  bool has_one_dtype() const { return has_one_dtype_; }

 private:
  struct Constant {
    std::function<at::Tensor()> compute;
    TensorSlot slot;
  };

  std::vector<Entry> parameters_;
  std::map<std::string, Constant> constants_;
  bool has_one_dtype_ = true;
};

}  // namespace models
