// A component's place in the model. It gives the component's parameters their names, blocks, ties
// and initial distributions. A component uses its scope only in its constructor, and keeps no copy.
#pragma once

#include <trainhost/model.h>

#include <trainhost/random.hpp>

#include "models/components/parameters.hpp"
#include "models/spec.hpp"

namespace models {

// What all the scopes of one encoder or decoder have in common.
struct StackContext {
  const ModelSpec* model;
  const StackSpec* stack;
  const th_model_setup* setup;
  ParameterStore* store;
  // The model's switch for its adapters, which lives as long as it does.
  const bool* uses_adapters;
  // This rank's place in tensor parallelism.
  int32_t tensor_rank = 0;
  int32_t tensor_ranks = 1;
  // The first part of every parameter's name.
  std::string name{};
  // The stacks from which a warm start may take a parameter that it lacks, best first.
  std::vector<std::string> fallbacks{};
  // The components whose parameters are tied to the same component of another stack. The key is the
  // component's path, as in "layers.0.attention", and the value is that stack's name.
  std::map<std::string, std::string> owners{};
};

class Scope {
 public:
  Scope(const StackContext& context, int32_t block) : context_(&context), block_(block) {}

  // The scope of a part of this component: `scope / "mlp"`.
  Scope operator/(const std::string& part) const;
  // The same place in another of the model's blocks.
  Scope in_block(int32_t block) const;

  const ParameterStore& store() const { return *context_->store; }
  const ModelSpec& model() const { return *context_->model; }
  int64_t vocab_size() const { return context_->setup->vocab_size; }
  int64_t language_count() const { return static_cast<int64_t>(context_->setup->language_count); }
  const bool* uses_adapters() const { return context_->uses_adapters; }
  int32_t block() const { return block_; }

  // The component's full name, as in "decoder.layers.0.mlp".
  std::string name() const { return context_->name + path_; }
  // A hash of that name. It keys the component's dropout masks and KV cache.
  uint64_t id() const { return th::subkey(0, name()); }
  // The heads that this rank computes under tensor parallelism.
  Heads local_heads(const Heads& all) const;
  // The first of so many channels that this rank holds under tensor parallelism.
  int64_t shard_start(int64_t channels) const;
  int64_t shard_size(int64_t channels) const;

  // The distributions of `init_scheme`. Some schemes scale a sublayer's output projection by depth.
  th::Init matrix_init(int64_t outputs, int64_t inputs) const;
  th::Init output_init(int64_t outputs, int64_t inputs) const;
  th::Init table_init(int64_t rows) const;

  // Describes the parameter `leaf` of this component, which the caller may adjust and then
  // declares. Under LoRA it is frozen.
  th::Parameter describe(const std::string& leaf, th::Shape shape, th_role role,
                         th::Init init) const;
  // The same for an output head's matrix, which may be tied to the token embeddings. A warm start
  // that lacks it takes the token embeddings.
  th::Parameter describe_unembedding(bool tied) const;
  // The same for a parameter of a layer, which every later layer ties to the first one's.
  th::Parameter describe_shared(const std::string& leaf, th::Shape shape, th_role role,
                                th::Init init) const;
  TensorSlot declare(const th::Parameter& parameter) const;

  // As ParameterStore::add_constant.
  TensorSlot constant(const std::string& key, std::function<at::Tensor()> compute) const;

 private:
  // The name under which the parameter at this path is saved.
  std::string saved_name(const std::string& path) const;

  const StackContext* context_;
  int32_t block_;
  // Within the stack. Each part has a dot before it.
  std::string path_;
};

}  // namespace models
