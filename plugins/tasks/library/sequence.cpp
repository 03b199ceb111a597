#include "tasks/library/sequence.hpp"

#include <trainhost/languages.h>

#include <numeric>

namespace tasks {
namespace {

constexpr std::array standard_columns{&th::Sequence::tokens, &th::Sequence::labels,
                                      &th::Sequence::positions, &th::Sequence::languages};

void number_positions(th::Sequence& sequence) {
  sequence.positions.resize(sequence.tokens.size());
  std::iota(sequence.positions.begin(), sequence.positions.end(), 0);
}

}  // namespace

bool no_record_satisfies(const th::RecordSource& data,
                         const std::function<bool(th::Record)>& test) {
  bool has_records = false;
  bool is_found = false;
  try {
    data.for_each([&](th::Record record) {
      has_records = true;
      is_found = test(record);
      if (is_found) throw th::Error(TH_ERROR_INTERRUPTED, "enough was read");
    });
  } catch (const th::Error&) {
    if (!is_found) throw;
  }
  return has_records && !is_found;
}

std::string input_column(th::Record record, std::string_view suffix) {
  std::string name = record.has(TH_COLUMN_SOURCE) ? TH_COLUMN_SOURCE : TH_COLUMN_TEXT;
  return name.append(suffix);
}

bool has_pairs(const th::TaskSetup& setup) {
  return std::ranges::any_of(setup.directions(),
                             [](const th_direction& direction) { return *direction.to != '\0'; });
}

size_t sequence_length(std::optional<int32_t> option, const th::TaskSetup& setup, bool may_cut) {
  const int32_t context = setup.predictor().model().context;
  if (option > context) {
    throw th::OptionError("length", "exceeds the model's context of " + std::to_string(context));
  }
  return option.value_or(may_cut ? setup.default_length() : context);
}

th::Sequence bidirectional_sequence(const th::Predictor& predictor, std::string_view language,
                                    th::Tokens tokens) {
  th::Tokens languages(tokens.size(), predictor.find_language(language).value_or(0));
  return {.attention = TH_BIDIRECTIONAL,
          .tokens = std::move(tokens),
          .languages = std::move(languages)};
}

th::Sequence with_eos(const th::Predictor& predictor, std::string_view language,
                      th::TokenSpan tokens) {
  th::Tokens all(tokens.size() + 1, predictor.end_token());
  std::ranges::copy(tokens, all.begin());
  return bidirectional_sequence(predictor, language, std::move(all));
}

th::Sequence encoder_input(const th::Predictor& predictor, std::string_view language,
                           th::TokenSpan tokens) {
  th::Sequence made = with_eos(predictor, language, tokens);
  for (const int32_t token : bos_tokens(predictor)) prepend(made, token);
  if (predictor.find_token(TH_TOKEN_DEFAULT_LANGUAGE)) {
    made.tokens.front() = find_language_token(predictor, language).value_or(made.tokens.front());
  }
  return made;
}

std::string language_token_name(std::string_view language) {
  return "<lang:" + std::string(language) + ">";
}

std::optional<int32_t> find_language_token(const th::Predictor& predictor,
                                           std::string_view language) {
  const std::optional<int32_t> token = predictor.find_token(language_token_name(language));
  const std::optional<int32_t> usual = predictor.find_token(TH_TOKEN_DEFAULT_LANGUAGE);
  if (token || !usual) return token;
  if (language.empty()) return usual;
  throw th::InputError("the model has no token for the language '" + std::string(language) +
                       "'. Name it by its code, as in the model's token " +
                       predictor.decode(th::Tokens{*usual}) + ".");
}

th::Tokens bos_tokens(const th::Predictor& predictor) {
  const std::optional<int32_t> token = predictor.find_token(TH_TOKEN_BEGIN);
  return token ? th::Tokens{*token} : th::Tokens();
}

size_t max_text_tokens(const th::Predictor& predictor, size_t length) {
  const size_t special_tokens = bos_tokens(predictor).size() + 1;
  return std::max(length, special_tokens + 1) - special_tokens;
}

std::string_view healed_prompt(const th::Predictor& predictor, std::string_view text) {
  const std::string_view stripped = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (stripped.size() == text.size() || predictor.layout_version() == 0) return text;
  const th::Tokens alone = predictor.encode(text);
  const auto joins = [&](const char* line) {
    const th::Tokens longer = predictor.encode(std::string(text) + line);
    return std::ranges::mismatch(alone, longer).in1 != alone.end();
  };
  return joins("    x") || joins("\t\tx") ? stripped : text;
}

std::string after_whole_prompt(const th::Predictor& predictor, std::string_view prompt,
                               std::string written) {
  const std::string_view space = prompt.substr(healed_prompt(predictor, prompt).size());
  written.erase(written.begin(), std::ranges::mismatch(written, space).in1);
  return written;
}

th::Sequence completion_sequence(const th::Predictor& predictor, std::string_view language,
                                 th::Tokens tokens, size_t given) {
  th::Sequence made = bidirectional_sequence(predictor, language, std::move(tokens));
  made.attention = TH_CAUSAL;
  made.labels.assign(made.tokens.size(), TH_NO_LABEL);
  for (size_t i = given; i < made.tokens.size(); ++i) made.labels[i - 1] = made.tokens[i];
  made.labels.back() = predictor.end_token();
  return made;
}

void prepend(th::Sequence& sequence, int32_t token) {
  const auto put = [](auto& items, auto item) { items.insert(items.begin(), item); };
  put(sequence.tokens, token);
  if (!sequence.labels.empty()) put(sequence.labels, TH_NO_LABEL);
  if (!sequence.languages.empty()) put(sequence.languages, sequence.languages.front());
  for (auto& [name, items] : sequence.more_integers) put(items, 0);
  for (auto& [name, items] : sequence.more_floats) put(items, 0.0F);
}

th::Sequence concatenated(th::Sequence first, const th::Sequence& second) {
  for (const auto column : standard_columns) {
    std::ranges::copy(second.*column, std::back_inserter(first.*column));
  }
  return first;
}

void truncate(th::Sequence& sequence, size_t size) {
  const auto shorten = [size](auto& items) { items.resize(std::min(size, items.size())); };
  for (const auto column : standard_columns) shorten(sequence.*column);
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

std::optional<th::Sequence> concatenate_pair(const th::Predictor& predictor,
                                             const th::Request& request,
                                             const th::TaskOutput& output, size_t record,
                                             size_t room, bool adds_bos) {
  const th::Record pair = request[record];
  th::Sequence first = (adds_bos ? encoder_input : with_eos)(predictor, request.from(),
                                                             pair.integers(TH_COLUMN_SOURCE));
  th::Sequence second =
      with_eos(predictor, request.to(),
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
