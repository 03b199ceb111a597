#include "models/layers/scope.hpp"

#include <cmath>

namespace models {
namespace {

double root(int64_t value) { return std::sqrt(static_cast<double>(value)); }

th::Init matrix_init(const StackPlan& plan, int64_t outputs, int64_t inputs, Stage stage) {
  const Architecture& form = *plan.form;
  if (form.init == Initialiser::kXavier) return {TH_INIT_UNIFORM, root(6) / root(inputs + outputs)};
  if (form.init == Initialiser::kFanIn) return {TH_INIT_UNIFORM, 1 / root(inputs)};
  if (form.init == Initialiser::kGpt2) {
    return {TH_INIT_NORMAL, stage == Stage::kInner || stage == Stage::kHead
                                ? form.init_std
                                : form.init_std / root(int64_t{2} * plan.layers)};
  }
  const bool shrunk = stage == Stage::kAttentionOutput ||
                      (stage == Stage::kMlpOutput && form.activation == Activation::kSwiglu);
  return {TH_INIT_NORMAL,
          shrunk ? 1 / (plan.layers * root(form.width)) : root(2) / root(5 * form.width)};
}

th::Init table_init(const StackPlan& plan, int64_t rows) {
  if (plan.form->init == Initialiser::kFanIn) return {TH_INIT_NORMAL, 1 / root(plan.form->width)};
  return matrix_init(plan, rows, plan.form->width, Stage::kInner);
}

void append_word(std::string& words, const std::string& word) {
  words += words.empty() ? word : " " + word;
}

}  // namespace

Scope Scope::operator/(const std::string& part) const {
  Scope inner = *this;
  inner.path_ += "." + part;
  return inner;
}

Scope Scope::in_block(int32_t index) const {
  Scope moved = *this;
  moved.block_ = index;
  return moved;
}

Scope Scope::owned_by(std::string owner) const {
  Scope tied = *this;
  tied.owner_ = std::move(owner);
  return tied;
}

void Scope::linear(at::Tensor& weight, at::Tensor& bias, const th::Shape& outputs, int64_t inputs,
                   Stage stage) const {
  const int64_t rows = std::reduce(outputs.begin(), outputs.end());
  const th::Init init = matrix_init(*plan_, rows, inputs, stage);
  th::Parameter matrix = named("weight", {rows, inputs}, TH_ROLE_WEIGHT, init);
  th::Parameter vector = named("bias", {rows}, TH_ROLE_BIAS,
                               plan_->form->init == Initialiser::kFanIn ? init : th::Init{});
  if (stage == Stage::kInner) {
    matrix.sections = vector.sections = outputs;
  } else if (stage != Stage::kHead) {
    matrix.split_axis = 1;
    matrix.sections = {inputs};
  }
  add(weight, matrix);
  if (plan_->form->bias) add(bias, vector);
}

void Scope::adapter(at::Tensor& a, at::Tensor& b, const th::Shape& outputs, int64_t inputs,
                    Stage stage) const {
  const Architecture& form = *plan_->form;
  const auto is_here = [&](const std::string& sublayer) {
    return path_.find("." + sublayer + ".") != std::string::npos;
  };
  if (form.lora_rank == 0 || std::ranges::none_of(form.lora_targets, is_here)) return;
  const int64_t rows = std::reduce(outputs.begin(), outputs.end());
  th::Parameter first = named("lora_a", {form.lora_rank, inputs}, TH_ROLE_WEIGHT,
                              {TH_INIT_UNIFORM, 1 / root(inputs)});
  th::Parameter second = named("lora_b", {rows, form.lora_rank}, TH_ROLE_WEIGHT, {});
  if (stage == Stage::kInner) {
    second.sections = outputs;
  } else {
    first.split_axis = 1;
    first.sections = {inputs};
  }
  first.is_frozen = second.is_frozen = false;
  add(a, first);
  add(b, second);
}

void Scope::norm(at::Tensor& gain, at::Tensor& bias) const {
  const Architecture& form = *plan_->form;
  add(gain, named("weight", {form.width}, TH_ROLE_GAIN, {TH_INIT_CONSTANT, 1}));
  if (form.bias && form.norm.centred) add(bias, named("bias", {form.width}, TH_ROLE_BIAS, {}));
}

void Scope::table(at::Tensor& weight, int64_t rows, th_rows kind) const {
  th::Parameter table =
      named("weight", {rows, plan_->form->width}, TH_ROLE_EMBEDDING, table_init(*plan_, rows));
  table.rows = kind;
  if (kind == TH_ROWS_TOKENS) table.sections = {rows};
  add(weight, table);
}

void Scope::head(at::Tensor& weight, at::Tensor& bias) const {
  const Architecture& form = *plan_->form;
  const int64_t tokens = plan_->setup->vocab_size;
  const auto add_by_token = [&](at::Tensor& member, th::Parameter parameter) {
    parameter.rows = TH_ROWS_TOKENS;
    parameter.sections = {tokens};
    parameter.block = plan_->head_block;
    add(member, parameter);
  };
  th::Parameter matrix = named("weight", {tokens, form.width}, TH_ROLE_EMBEDDING,
                               matrix_init(*plan_, tokens, form.width, Stage::kInner));
  if (form.tied) matrix.tied_to = plan_->tokens_owner + ".tokens.weight";
  // A run whose head was tied saved only the table.
  append_word(matrix.inherits, plan_->name + ".tokens.weight");
  for (const std::string& stack : plan_->relatives) {
    append_word(matrix.inherits, stack + ".tokens.weight");
  }
  add_by_token(weight, matrix);
  if (form.head_bias) add_by_token(bias, named("bias", {tokens}, TH_ROLE_BIAS, {}));
}

th::Parameter Scope::named(const std::string& leaf, th::Shape shape, th_role role,
                           th::Init init) const {
  const std::string path = path_ + "." + leaf;
  th::Parameter parameter{.name = plan_->name + path,
                          .shape = std::move(shape),
                          .role = role,
                          .init = init,
                          .block = plan_->first_block + block_,
                          .is_frozen = plan_->form->lora_rank > 0};
  if (owner_ != plan_->name) parameter.tied_to = owner_ + path;
  for (const std::string& stack : plan_->relatives) append_word(parameter.inherits, stack + path);
  return parameter;
}

void Scope::add(at::Tensor& member, const th::Parameter& parameter) const {
  th::add_parameter(plan_->setup->parameters, parameter);
  plan_->members->push_back({parameter, &member});
}

}  // namespace models
