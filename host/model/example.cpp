#include "host/model/example.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

th::Sequence copy_sequence(const th_sequence& given, int32_t default_language) {
  const th::Record record(given.columns);
  const th_column* tokens = th_column_named(&given.columns, TH_TOKENS);
  if (tokens == nullptr || tokens->count == 0) fail("a sequence has no tokens");
  th::Sequence sequence{given.attention, th::Tokens(tokens->count),
                        th::Tokens(tokens->count, TH_NO_LABEL), th::Tokens(tokens->count),
                        th::Tokens(tokens->count, default_language)};
  std::iota(sequence.positions.begin(), sequence.positions.end(), 0);
  const std::array<std::pair<std::string_view, th::Tokens*>, 4> usual{
      {{TH_TOKENS, &sequence.tokens},
       {TH_LABELS, &sequence.labels},
       {TH_POSITIONS, &sequence.positions},
       {TH_LANGUAGES, &sequence.languages}}};
  for (const th_column& column : record.columns()) {
    if (column.count != tokens->count) {
      fail("a sequence has {} tokens but {} {}", tokens->count, column.count, column.name);
    }
    const auto* found =
        std::ranges::find_if(usual, [&](const auto& each) { return each.first == column.name; });
    if (column.dtype == TH_I32) {
      const th::TokenSpan items = record.integers(column.name);
      th::Tokens& copy = found != usual.end()
                             ? *found->second
                             : sequence.more_integers.emplace_back(column.name, 0).second;
      copy.assign(items.begin(), items.end());
    } else if (column.dtype == TH_F32 && found == usual.end()) {
      const std::span<const float> items = record.floats(column.name);
      sequence.more_floats.emplace_back(column.name, std::vector(items.begin(), items.end()));
    } else {
      fail("a sequence's column '{}' has the wrong dtype", column.name);
    }
  }
  return sequence;
}

void check_range(const char* what, const th::Tokens& items, int32_t lowest, int32_t end,
                 const char* limit) {
  const auto [low, high] = std::ranges::minmax(items);
  if (low < lowest || high >= end) {
    fail("a sequence has the {} {}, outside {} of {}", what, low < lowest ? low : high, limit, end);
  }
}

// The TH_MODEL_* ability that the example calls for.
uint32_t ability_for(const Example& example) {
  const auto& sequences = example.sequences;
  const auto causal = std::ranges::count(sequences, TH_CAUSAL, &th::Sequence::attention);
  if (causal == 0) return TH_MODEL_BIDIRECTIONAL;
  if (causal == std::ssize(sequences)) return TH_MODEL_CAUSAL;
  if (sequences[0].attention == TH_CAUSAL) fail("a causal sequence comes before its source");
  for (const th::Sequence& sequence : sequences) {
    if (sequence.attention != TH_CAUSAL && std::ranges::max(sequence.labels) != TH_NO_LABEL) {
      fail("a source has labels, but only the causal sequence after it is predicted");
    }
  }
  return TH_MODEL_ENCODER_DECODER;
}

}  // namespace

int64_t Example::token_count() const {
  int64_t total = 0;
  for (const th::Sequence& sequence : sequences) total += std::ssize(sequence.tokens);
  return total;
}

int64_t Example::label_count() const {
  int64_t total = token_count();
  for (const th::Sequence& sequence : sequences) {
    total -= std::ranges::count(sequence.labels, TH_NO_LABEL);
  }
  return total;
}

Example checked_example(const th_example& given, const ExampleRules& rules) {
  const th_example fields = th::current(given);
  if (fields.sequence_count == 0) fail("an example has no sequence, or no struct_size");
  if (!std::isfinite(fields.count) || fields.count < 0) {
    fail("an example has the count {}", fields.count);
  }
  Example example;
  for (const th_sequence& each : std::span(fields.sequences, fields.sequence_count)) {
    if (each.attention != TH_CAUSAL && each.attention != TH_BIDIRECTIONAL) {
      fail("{} is no kind of attention", each.attention);
    }
    const th::Sequence& sequence =
        example.sequences.emplace_back(copy_sequence(each, rules.default_language));
    const bool must_fit = rules.must_fit || sequence.attention != TH_CAUSAL;
    check_range("token", sequence.tokens, 0, rules.vocab_size, "the vocabulary");
    check_range("label", sequence.labels, TH_NO_LABEL,
                rules.labels_are_tokens ? rules.vocab_size : INT32_MAX, "the vocabulary");
    check_range("position", sequence.positions, 0, must_fit ? rules.model.context : INT32_MAX,
                "the model's context");
    check_range("language", sequence.languages, 0, std::max(rules.language_count, 1),
                "the model's number");
  }
  if ((ability_for(example) & rules.model.abilities) == 0) {
    fail("an example needs a kind of attention that the model does not have");
  }
  example.count = fields.count > 0 ? fields.count : static_cast<double>(example.label_count());
  example.max_tokens = fields.max_tokens;
  return example;
}

void append_token(th::Sequence& sequence, int32_t token) {
  sequence.tokens.push_back(token);
  sequence.labels.push_back(TH_NO_LABEL);
  sequence.positions.push_back(sequence.positions.back() + 1);
  sequence.languages.push_back(sequence.languages.back());
  for (auto& [name, items] : sequence.more_integers) items.push_back(0);
  for (auto& [name, items] : sequence.more_floats) items.push_back(0);
}

}  // namespace trainhost
