#include "models/layers/stack.hpp"

#include <cmath>
#include <trainhost/native.hpp>

#include "models/operations/views.hpp"

namespace models {
namespace {

// The table of sinusoidal positions, or the turns of rotary ones.
at::Tensor waves(const Architecture& form) {
  const bool rotary = form.positions == Positions::kRotary;
  const int64_t channels = rotary ? 2 * form.rotary_pairs : form.width;
  const int64_t pairs = kernels::divide_up(channels, 2);
  const bool interleaved = form.positions == Positions::kSinusoidalInterleaved;
  at::Tensor table = new_floats({form.context, channels});
  const kernels::Matrix values = matrix_of(table);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t pair = interleaved ? channel / 2 : channel % pairs;
    const bool first_of_pair = interleaved ? channel % 2 == 0 : channel < pairs;
    const double frequency =
        std::pow(rotary ? form.rotary_base : 10000,
                 static_cast<double>(-2 * pair) / static_cast<double>(channels));
    for (int32_t position = 0; position < form.context; ++position) {
      const double angle = position * frequency;
      values.row(position)[channel] =
          static_cast<float>(first_of_pair == rotary ? std::cos(angle) : std::sin(angle));
    }
  }
  return table;
}

}  // namespace

Layer::Layer(const Scope& scope, bool shares_attention) : form_(scope.plan().form) {
  const int64_t width = form_->width;
  const int64_t kv_width = form_->heads.kv_width();
  const auto surround = [&](Residual& residual, const std::string& name) {
    const Scope own = scope / (name + "_norm");
    own.norm(residual.norm.weight, residual.norm.bias);
    residual.site = own.site();
  };

  surround(around_attention_, "attention");
  const Scope self =
      (shares_attention ? scope.owned_by(scope.plan().attention_owner) : scope) / "attention";
  attention_.input.declare(self / "qkv", {width, kv_width, kv_width}, width);
  attention_.output.declare(self / "out", {width}, width, Stage::kAttentionOutput);
  attention_.site = self.site();

  if (scope.plan().attends_to_source) {
    surround(around_cross_, "cross");
    const Scope cross = scope / "cross";
    cross_.input.declare(cross / "query", {width}, width);
    cross_.source.declare(cross / "key_value", {kv_width, kv_width}, width);
    cross_.output.declare(cross / "out", {width}, width, Stage::kAttentionOutput);
    cross_.site = cross.site();
  }

  surround(around_mlp_, "mlp");
  const size_t sections = form_->activation == Activation::kSwiglu ? 2 : 1;
  up_.declare(scope / "mlp.up", th::Shape(sections, form_->ffn), width);
  down_.declare(scope / "mlp.down", {width}, form_->ffn, Stage::kMlpOutput);
}

at::Tensor Layer::forward(Pass& pass, const at::Tensor& input, const at::Tensor& source,
                          const at::Tensor& turns) const {
  const Operations& operations = pass.operations();
  at::Tensor state = input;
  const auto read = [&](const Residual& residual) {
    if (form_->post_norm) return state;
    return operations.normalize(form_->parallel_residual ? input : state, residual.norm,
                                form_->norm);
  };
  const auto write = [&](const Residual& residual, const at::Tensor& inner, const Linear& output) {
    state = output.add_to(state, operations, inner, pass.dropout(form_->dropout, residual.site));
    if (form_->post_norm) state = operations.normalize(state, residual.norm, form_->norm);
  };

  at::Tensor projected = attention_.input.apply(operations, read(around_attention_));
  if (turns.defined()) {
    projected = operations.rotate(projected, form_->own_heads, turns, pass.columns().positions);
  }
  write(around_attention_, pass.attend(attention_, projected, {}), attention_.output);

  if (pass.has_source()) {
    const at::Tensor queries = cross_.input.apply(operations, read(around_cross_));
    write(around_cross_, pass.attend(cross_, queries, source), cross_.output);
  }

  const at::Tensor widened = up_.apply(operations, read(around_mlp_));
  write(around_mlp_, operations.activate(widened, form_->activation), down_);
  return state;
}

Stack::Stack(const StackPlan& plan)
    : form_(plan.form), first_block_(plan.first_block), site_(Scope(plan).site()) {
  const Scope scope(plan);
  (scope.owned_by(plan.tokens_owner) / "tokens")
      .table(tokens_, plan.setup->vocab_size, TH_ROWS_TOKENS);
  if (form_->positions == Positions::kLearned) {
    (scope / "positions")
        .table(positions_, form_->position_offset + form_->context, TH_ROWS_POSITIONS);
  }
  if (form_->language_embeddings && plan.setup->language_count > 0) {
    (scope / "languages")
        .table(languages_, static_cast<int64_t>(plan.setup->language_count), TH_ROWS_LANGUAGES);
  }
  if (plan.embeds_spans) (scope / "spans").table(spans_, form_->span_labels, TH_ROWS_PLAIN);
  if (form_->token_types > 0) (scope / "types").table(types_, form_->token_types, TH_ROWS_PLAIN);
  if (form_->embedding_norm) {
    (scope / "embedding_norm").norm(embedding_norm_.weight, embedding_norm_.bias);
  }
  for (int32_t i = 0; i < plan.layers; ++i) {
    layers_.emplace_back(scope.in_block(i + 1) / "layers" / std::to_string(i),
                         i < form_->shared_decoder_layers);
  }
  if (!form_->post_norm) {
    (scope.in_block(plan.layers + 1) / "final_norm").norm(final_norm_.weight, final_norm_.bias);
  }
  if (form_->head_transform) {
    (scope.in_head() / "head_transform")
        .linear(transform_.weight, transform_.bias, {form_->width}, form_->width, Stage::kHead);
    (scope.in_head() / "head_norm").norm(transform_norm_.weight, transform_norm_.bias);
  }
  (scope / "head").head(head_.weight, head_.bias);
}

void Stack::bind() {
  if (form_->positions == Positions::kLearned || form_->positions == Positions::kNone) return;
  at::Tensor& table = form_->positions == Positions::kRotary ? turns_ : positions_;
  table = (table.defined() ? table : waves(*form_)).to(tokens_.device());
}

std::vector<th::Tensor> Stack::forward(int32_t block, Pass& pass,
                                       std::vector<th::Tensor> inputs) const {
  if (block == first_block_) {
    inputs.insert(inputs.begin(), th::wrap(embed(pass)));
  } else if (block == last_block()) {
    at::Tensor hidden = th::unwrap(inputs.at(0));
    if (!form_->post_norm) hidden = pass.operations().normalize(hidden, final_norm_, form_->norm);
    inputs = {th::wrap(pass.feeds_head() ? pass.operations().join(hidden) : hidden)};
  } else if (const size_t layer = block - first_block_ - 1; !is_dropped(layer, pass)) {
    const at::Tensor source = inputs.size() > 1 ? th::unwrap(inputs[1]) : at::Tensor();
    inputs[0] = th::wrap(layers_[layer].forward(pass, th::unwrap(inputs.at(0)), source, turns_));
  }
  return inputs;
}

at::Tensor Stack::head_input(const Operations& operations, const at::Tensor& hidden) const {
  if (!form_->head_transform) return hidden;
  const Operations& whole = operations.undivided();
  const at::Tensor activated = whole.activate(whole.linear(hidden, transform_), form_->activation);
  return whole.normalize(activated.to(hidden.scalar_type()), transform_norm_, form_->norm);
}

at::Tensor Stack::embed(Pass& pass) const {
  Columns columns = pass.columns();
  if (form_->position_offset > 0) columns.positions = columns.positions.add(form_->position_offset);
  const double scale = form_->scale_embeddings ? std::sqrt(static_cast<double>(form_->width)) : 1;
  std::vector<Lookup> lookups{{tokens_, columns.tokens, scale},
                              {positions_, columns.positions},
                              {languages_, columns.languages},
                              {spans_, columns.spans}};
  if (types_.defined()) lookups.push_back({types_, columns.tokens.mul(0)});
  std::erase_if(lookups, [](const Lookup& lookup) {
    return !lookup.table.defined() || !lookup.indices.defined();
  });
  const Operations& operations = pass.operations();
  at::Tensor sum = operations.embed(lookups);
  if (form_->embedding_norm) sum = operations.normalize(sum, embedding_norm_, form_->norm);
  return operations.drop(sum, pass.dropout(form_->dropout, site_));
}

// Each layer draws a number. It is dropped if that is below the rate, and not among the highest.
bool Stack::is_dropped(size_t layer, const Pass& pass) const {
  const std::optional<uint64_t> step_key = pass.step_key();
  if (!step_key) return false;
  const auto draw = [key = th_random(*step_key, site_)](size_t index) {
    return th_random_unit(key, index);
  };
  if (draw(layer) >= form_->layer_drop) return false;
  int32_t higher = 0;
  for (size_t other = 0; other < layers_.size(); ++other) higher += draw(other) > draw(layer);
  return higher >= form_->min_layers;
}

}  // namespace models
