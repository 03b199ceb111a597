// Import and export of LoRA's adapters as peft stores them: the functions of th_peft.
#pragma once

#include "models/huggingface/config.hpp"
#include "models/huggingface/exchange.hpp"

namespace models::huggingface {

// Whether transformers has one matrix for the family's queries, keys and values.
bool fuses_projections(const Family& family);

void read_peft_config(th_string base, th_string adapter, const th_sink* result);

// As `read_weight`, for a parameter that is an adapter's factor.
th::Tensor read_factor(const Family& family, const Json& config, const std::string& name,
                       const th_weight_source& stored);

void write_peft(const ModelSpec& spec, const Weights& weights, th_string base,
                const th_weight_source& changed, const th_sink* adapter,
                const th_weight_sink& sink);

}  // namespace models::huggingface
