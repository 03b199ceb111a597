// Names, initialises and declares the parameters of one part of a model.
#pragma once

#include <trainhost/model.h>

#include <trainhost/parameter.hpp>
#include <trainhost/random.hpp>

#include "models/architecture.hpp"

namespace at {
class Tensor;
}

namespace models {

// A parameter, and the tensor that `bind` will set.
struct Member {
  th::Parameter declared;
  at::Tensor* tensor;
};

// An encoder or a decoder, as its parameters know it.
struct StackPlan {
  const Architecture* form;
  const th_model_setup* setup;
  // In the order of their declaration.
  std::vector<Member>* members;
  std::string name;
  // The stacks whose parameters may start this one's, best first.
  std::vector<std::string> relatives;
  int32_t layers;
  int32_t first_block;
  int32_t head_block;
  bool attends_to_source = false;
  bool embeds_spans = false;
  // The stacks that own its table of tokens, and its first layers' self-attention.
  std::string tokens_owner = name;
  std::string attention_owner = name;
};

// Where a linear map stands, which decides its initial spread, and how tensor parallelism splits
// it: an inner one by its outputs, an output by its inputs, and the head's not at all.
enum class Stage { kInner, kAttentionOutput, kMlpOutput, kHead };

class Scope {
 public:
  explicit Scope(const StackPlan& plan) : plan_(&plan), owner_(plan.name) {}

  Scope operator/(const std::string& part) const;
  // The stack's block of this index.
  Scope in_block(int32_t index) const;
  Scope in_head() const { return in_block(plan_->head_block - plan_->first_block); }
  // The parameters are other names for those of the stack `owner`.
  Scope owned_by(std::string owner) const;

  const StackPlan& plan() const { return *plan_; }
  // Tells this part's random draws from every other's.
  uint64_t site() const { return th::subkey(0, plan_->name + path_); }

  // `outputs` are the sizes of the sections, such as queries, keys and values.
  void linear(at::Tensor& weight, at::Tensor& bias, const th::Shape& outputs, int64_t inputs,
              Stage stage = Stage::kInner) const;
  // Declares nothing unless the options ask for an adapter here.
  void adapter(at::Tensor& a, at::Tensor& b, const th::Shape& outputs, int64_t inputs,
               Stage stage) const;
  void norm(at::Tensor& gain, at::Tensor& bias) const;
  void table(at::Tensor& weight, int64_t rows, th_rows kind) const;
  void head(at::Tensor& weight, at::Tensor& bias) const;

 private:
  th::Parameter named(const std::string& leaf, th::Shape shape, th_role role, th::Init init) const;
  void add(at::Tensor& member, const th::Parameter& parameter) const;

  const StackPlan* plan_;
  std::string owner_;
  std::string path_;
  int32_t block_ = 0;
};

}  // namespace models
