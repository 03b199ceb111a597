// Examples that own their columns, and their views for the ABI.
#pragma once

#include <trainhost/batch.h>

#include <string>
#include <trainhost/record.hpp>
#include <vector>

namespace th {

// A column that is left empty takes its default (batch.h).
struct Sequence {
  th_attention attention = TH_CAUSAL;
  Tokens tokens{};
  Tokens labels{};
  Tokens positions{};
  Tokens languages{};
  std::vector<std::pair<std::string, Tokens>> more_integers{};
  std::vector<std::pair<std::string, std::vector<float>>> more_floats{};
};

// The sequence that predicts each of `tokens` but the first from those before it.
inline Sequence next_token_sequence(TokenSpan tokens) {
  if (tokens.empty()) return {};
  return {.tokens = {tokens.begin(), tokens.end() - 1},
          .labels = {tokens.begin() + 1, tokens.end()}};
}

struct Example {
  std::vector<Sequence> sequences;
  double count = 0;
  int32_t max_tokens = 0;
};

// Views of examples as the ABI's structs. They point into the examples, which must outlive them.
class ExampleViews {
 public:
  explicit ExampleViews(std::span<const Example> examples) {
    for (const Example& example : examples) {
      std::vector<th_sequence>& sequences = sequences_.emplace_back();
      for (const Sequence& sequence : example.sequences) sequences.push_back(view_of(sequence));
      examples_.push_back({sizeof(th_example), sequences.data(), sequences.size(), example.count,
                           example.max_tokens});
    }
  }
  ExampleViews(const ExampleViews&) = delete;
  ExampleViews& operator=(const ExampleViews&) = delete;

  const th_example* data() const { return examples_.data(); }

 private:
  th_sequence view_of(const Sequence& sequence) {
    std::vector<th_column>& columns = columns_.emplace_back(1, column(TH_TOKENS, sequence.tokens));
    const auto add = [&](const char* name, const auto& items) {
      if (!items.empty()) columns.push_back(column(name, items));
    };
    add(TH_LABELS, sequence.labels);
    add(TH_POSITIONS, sequence.positions);
    add(TH_LANGUAGES, sequence.languages);
    for (const auto& [name, items] : sequence.more_integers) add(name.c_str(), items);
    for (const auto& [name, items] : sequence.more_floats) add(name.c_str(), items);
    return {sequence.attention, {columns.data(), columns.size()}};
  }

  std::vector<std::vector<th_column>> columns_;
  std::vector<std::vector<th_sequence>> sequences_;
  std::vector<th_example> examples_;
};

}  // namespace th
