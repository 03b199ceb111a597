// Import from and export to Hugging Face's transformers: the functions of th_huggingface_model.
#pragma once

#include <trainhost/huggingface.h>

#include <map>
#include <trainhost/parameter.hpp>
#include <trainhost/plugin.hpp>

#include "models/spec.hpp"

namespace models::huggingface {

struct Weight {
  th::Parameter declared;
  th::Tensor value;
};

// A model's parameters by name, without the tied ones.
using Weights = std::map<std::string, Weight>;

void read_config(Sides sides, th_string config, const th_sink* options);

th::Tensor read_weight(th_string config, const std::string& name, const th_weight_source& stored);

void check_weights(th_string config, const th_weight_source& stored, const th_sink* options);

// Adapters are merged into their matrices.
void write(const th::Host& host, const ModelSpec& spec, int32_t vocab_size, const Weights& weights,
           const th_sink* config, const th_weight_sink* sink);

}  // namespace models::huggingface
