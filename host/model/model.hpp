#pragma once

#include "host/model/batch.hpp"
#include "host/model/parameters.hpp"
#include "host/plugins/instance.hpp"

namespace trainhost {

// The model plugin, with its optional functions made good and its answers checked.
class Model {
 public:
  Model(const Section& section, Parameters& parameters);

  const Plugin<th_model>& plugin() const { return plugin_; }
  const th_model_info& info() const { return info_; }
  int32_t vocab_size() const { return vocab_size_; }

  void declare(int32_t vocab_size, const std::vector<std::string>& languages);
  void bind() const;

  // Runs the chain of blocks.
  th::Tensor hidden_states(const Batch& batch) const;

  th::Tensor logits(const Batch& batch, const th::Tensor& hidden) const;
  th::Tensor log_probs(const Batch& batch, const th::Tensor& hidden,
                       const th::Tensor& labels) const;
  // `scale` times the summed cross-entropy. Run backward from it, once.
  th::Tensor loss(const Batch& batch, const th::Tensor& hidden, const th::Tensor& labels,
                  double smoothing, double scale) const;

  // Blames the plugin's `call` unless it gave a tensor of this shape.
  th::Tensor expect(const char* call, th::Tensor given, const th::Shape& shape) const;

 private:
  Plugin<th_model> plugin_;
  Parameters::Group parameters_;
  th_model_info info_ = th::sized<th_model_info>();
  int32_t vocab_size_ = 0;
};

}  // namespace trainhost
