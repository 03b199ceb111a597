#include "tasks/library/sequence.hpp"

#include <numeric>

namespace tasks {
namespace {

constexpr std::array usual_columns{&th::Sequence::tokens, &th::Sequence::labels,
                                   &th::Sequence::positions, &th::Sequence::languages};

void number_positions(th::Sequence& sequence) {
  sequence.positions.resize(sequence.tokens.size());
  std::iota(sequence.positions.begin(), sequence.positions.end(), 0);
}

}  // namespace

std::string input_column(th::Record record, std::string_view suffix) {
  std::string name = record.has(TH_COLUMN_SOURCE) ? TH_COLUMN_SOURCE : TH_COLUMN_TEXT;
  return name.append(suffix);
}

bool has_pairs(const th::TaskSetup& setup) {
  return std::ranges::any_of(setup.directions(),
                             [](const th_direction& direction) { return *direction.to != '\0'; });
}

size_t sequence_length(std::optional<int32_t> option, const th::Predictor& predictor) {
  const int32_t context = predictor.model().context;
  if (option > context) {
    throw th::OptionError("length", "exceeds the model's context of " + std::to_string(context));
  }
  return option.value_or(context);
}

th::Sequence passage(const th::Predictor& predictor, std::string_view language, th::Tokens tokens) {
  th::Tokens languages(tokens.size(), predictor.find_language(language).value_or(0));
  return {.attention = TH_BIDIRECTIONAL,
          .tokens = std::move(tokens),
          .languages = std::move(languages)};
}

th::Sequence sentence(const th::Predictor& predictor, std::string_view language,
                      th::TokenSpan tokens) {
  th::Tokens ended(tokens.size() + 1, predictor.end_token());
  std::ranges::copy(tokens, ended.begin());
  return passage(predictor, language, std::move(ended));
}

th::Sequence concatenated(th::Sequence first, const th::Sequence& second) {
  for (const auto column : usual_columns) {
    std::ranges::copy(second.*column, std::back_inserter(first.*column));
  }
  return first;
}

void truncate(th::Sequence& sequence, size_t size) {
  const auto shorten = [size](auto& items) { items.resize(std::min(size, items.size())); };
  for (const auto column : usual_columns) shorten(sequence.*column);
  for (auto& [name, items] : sequence.more_integers) shorten(items);
  for (auto& [name, items] : sequence.more_floats) shorten(items);
}

void truncate_together(th::Sequence& first, th::Sequence& second, size_t room) {
  truncate(first, room - std::min(second.tokens.size(), room / 2));
  truncate(second, room - first.tokens.size());
}

bool keep_overlong(const th::Request& request, const th::TaskOutput& output, size_t record) {
  output.tally(record, request.training() ? "dropped: longer than the context" : cut_to_fit);
  return !request.training();
}

std::optional<th::Sequence> side_by_side(const th::Predictor& predictor, const th::Request& request,
                                         const th::TaskOutput& output, size_t record, size_t room) {
  const th::Record pair = request[record];
  th::Sequence first = sentence(predictor, request.from(), pair.integers(TH_COLUMN_SOURCE));
  th::Sequence second =
      sentence(predictor, request.to(),
               pair.has(TH_COLUMN_TARGET) ? pair.integers(TH_COLUMN_TARGET) : th::TokenSpan());
  if (first.tokens.size() + second.tokens.size() > room) {
    if (!keep_overlong(request, output, record)) return std::nullopt;
    truncate_together(first, second, room);
  }
  for (th::Sequence* side : {&first, &second}) {
    if (!side->tokens.empty()) side->tokens.back() = predictor.end_token();
    number_positions(*side);
  }
  return concatenated(std::move(first), second);
}

}  // namespace tasks
