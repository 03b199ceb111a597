#include "models/components/scope.hpp"

#include <trainhost/parallel.h>

#include <cmath>
#include <cstring>

namespace models {
namespace {

using Scheme = InitSpec::Scheme;

double root(int64_t value) { return std::sqrt(static_cast<double>(value)); }

void append_word(std::string& words, const std::string& word) {
  words += words.empty() ? word : " " + word;
}

}  // namespace

Scope Scope::operator/(const std::string& part) const {
  Scope inner = *this;
  inner.path_ += "." + part;
  return inner;
}

Scope Scope::in_block(int32_t block) const {
  Scope moved = *this;
  moved.block_ = block;
  return moved;
}

Heads Scope::local_heads(const Heads& all) const {
  const int64_t count = all.count / context_->tensor_ranks;
  return {.count = count,
          .kv_count = all.kv_count / context_->tensor_ranks,
          .size = all.size,
          .first = count * context_->tensor_rank};
}

int64_t Scope::shard_size(int64_t channels) const {
  return th_part_start(channels, context_->tensor_rank + 1, context_->tensor_ranks) -
         shard_start(channels);
}

int64_t Scope::shard_start(int64_t channels) const {
  return th_part_start(channels, context_->tensor_rank, context_->tensor_ranks);
}

th::Init Scope::matrix_init(int64_t outputs, int64_t inputs) const {
  const Scheme scheme = model().init.scheme;
  if (scheme == Scheme::kXavier) return {TH_INIT_UNIFORM, root(6) / root(inputs + outputs)};
  if (scheme == Scheme::kFanIn) return {TH_INIT_UNIFORM, 1 / root(inputs)};
  if (scheme == Scheme::kNeox) return {TH_INIT_NORMAL, root(2) / root(5 * model().width)};
  return {TH_INIT_NORMAL, model().init.deviation};
}

th::Init Scope::output_init(int64_t outputs, int64_t inputs) const {
  const auto [scheme, deviation, zero_outputs] = model().init;
  if (zero_outputs) return {};
  const int64_t layers = std::ssize(context_->stack->layers);
  if (scheme == Scheme::kGpt2) return {TH_INIT_NORMAL, deviation / root(2 * layers)};
  if (scheme == Scheme::kNeox) {
    return {TH_INIT_NORMAL, 1 / (static_cast<double>(layers) * root(model().width))};
  }
  return matrix_init(outputs, inputs);
}

th::Init Scope::table_init(int64_t rows) const {
  if (model().init.scheme == Scheme::kFanIn) return {TH_INIT_NORMAL, 1 / root(model().width)};
  return matrix_init(rows, model().width);
}

th::Parameter Scope::describe(const std::string& leaf, th::Shape shape, th_role role,
                              th::Init init) const {
  const std::string path = path_ + "." + leaf;
  th::Parameter parameter{.name = context_->name + path,
                          .shape = std::move(shape),
                          .role = role,
                          .init = init,
                          .block = block_,
                          .is_frozen = model().lora.rank > 0};
  if (saved_name(path) != parameter.name) parameter.tied_to = saved_name(path);
  for (const std::string& stack : context_->fallbacks)
    append_word(parameter.inherits, stack + path);
  return parameter;
}

th::Parameter Scope::describe_unembedding(bool tied) const {
  const std::string tokens = ".tokens.weight";
  th::Parameter matrix = describe("weight", {vocab_size(), model().width}, TH_ROLE_EMBEDDING,
                                  matrix_init(vocab_size(), model().width));
  if (tied) matrix.tied_to = saved_name(tokens);
  append_word(matrix.inherits, context_->name + tokens);
  for (const std::string& stack : context_->fallbacks) append_word(matrix.inherits, stack + tokens);
  return matrix;
}

th::Parameter Scope::describe_shared(const std::string& leaf, th::Shape shape, th_role role,
                                     th::Init init) const {
  th::Parameter parameter = describe(leaf, std::move(shape), role, init);
  const std::string within_layer = path_.substr(path_.find('.', std::strlen(".layers.")));
  const std::string first = saved_name(".layers.0" + within_layer + "." + leaf);
  if (first != parameter.name) parameter.tied_to = first;
  return parameter;
}

TensorSlot Scope::declare(const th::Parameter& parameter) const {
  return context_->store->add_parameter(context_->setup->parameters, parameter);
}

TensorSlot Scope::constant(const std::string& key, std::function<at::Tensor()> compute) const {
  return context_->store->add_constant(key, std::move(compute));
}

std::string Scope::saved_name(const std::string& path) const {
  for (const auto& [component, owner] : context_->owners) {
    if (path.starts_with("." + component + ".")) return owner + path;
  }
  return context_->name + path;
}

}  // namespace models
