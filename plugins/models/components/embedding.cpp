#include "models/components/embedding.hpp"

#include "models/components/positions.hpp"

namespace models {
namespace {

TensorSlot declare_table(const Scope& scope, int64_t rows, th_rows kind = TH_ROWS_PLAIN) {
  th::Parameter table = scope.describe("weight", {rows, scope.model().width}, TH_ROLE_EMBEDDING,
                                       scope.table_init(rows));
  table.rows = kind;
  // Tensor parallelism shards only the vocabulary.
  if (kind == TH_ROWS_TOKENS) table.sections = {rows};
  return scope.declare(table);
}

}  // namespace

Embedding::Embedding(const Scope& stack, const EmbeddingSpec& spec)
    : spec_(spec),
      id_(stack.id()),
      tokens_(declare_table(stack / "tokens", stack.vocab_size(), TH_ROWS_TOKENS)) {
  using enum EmbeddingSpec::Positions;
  if (spec.positions == kLearned) {
    positions_ = declare_table(stack / "positions", spec.position_offset + stack.model().context,
                               TH_ROWS_POSITIONS);
  } else if (spec.positions != kNone) {
    positions_ = sinusoidal_table(stack, spec);
  }
  if (spec.languages && stack.language_count() > 0) {
    languages_ = declare_table(stack / "languages", stack.language_count(), TH_ROWS_LANGUAGES);
  }
  if (spec.span_labels > 0) spans_ = declare_table(stack / "spans", spec.span_labels);
  if (spec.token_types > 0) types_ = declare_table(stack / "types", spec.token_types);
  if (spec.norm) norm_.emplace(stack / "embedding_norm", *spec.norm);
}

at::Tensor Embedding::forward(ForwardPass& pass) const {
  TokenInputs inputs = pass.inputs();
  if (spec_.position_offset > 0) inputs.positions = inputs.positions.add(spec_.position_offset);
  std::vector<Lookup> lookups{{*tokens_, inputs.tokens, spec_.scale},
                              {*positions_, inputs.positions},
                              {*languages_, inputs.languages},
                              {*spans_, inputs.spans}};
  if (types_->defined()) {
    // A model with one type has it for both texts of a pair, whatever its tokenizer says.
    lookups.push_back({*types_, inputs.types.defined()
                                    ? inputs.types.clamp(0, spec_.token_types - 1)
                                    : inputs.tokens.mul(0)});
  }
  std::erase_if(lookups, [](const Lookup& lookup) {
    return !lookup.table.defined() || !lookup.indices.defined();
  });
  const Operations& operations = pass.operations();
  at::Tensor sum = operations.embed(lookups);
  if (norm_) sum = norm_->forward(operations, sum);
  return operations.drop(sum, pass.dropout(spec_.dropout, id_));
}

}  // namespace models
