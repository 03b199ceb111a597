#include "tasks/grpo/prompts.hpp"

namespace tasks::grpo {
namespace {

// A translation ends at this many times its source's tokens, as in `self_training`.
constexpr double kMaxRatio = 3;

const char* prompt_column(th::Record record) {
  return record.has(TH_COLUMN_PROMPT) ? TH_COLUMN_PROMPT : TH_COLUMN_TEXT;
}

bool is_chat(th::Record record) { return record.has(TH_COLUMN_PROMPT ".loss_mask"); }

}  // namespace

Prompts::Prompts(const th::TaskSetup& setup, th_task_info& info, int32_t max_tokens)
    : model_(setup.predictor()), max_tokens_(max_tokens), context_(model_.model().context) {
  if (has_pairs(setup)) info.flags |= TH_TASK_SOURCES_ONLY;
  info.columns = TH_COLUMN_PROMPT " " TH_COLUMN_TEXT;
  info.needs = TH_MODEL_CAUSAL;
  const auto is_translation = [&](th_direction each) { return translates(each.from, each.to); };
  if (std::ranges::any_of(setup.directions(), is_translation)) {
    Seq2Seq::declare(setup, info, {&th_direction::to});
  }
}

// The dataset `code` has the prompts of its problems under the language "prompt".
bool Prompts::translates(std::string_view from, std::string_view to) const {
  return Seq2Seq(model_).has_encoder() || (!to.empty() && from != TH_COLUMN_PROMPT);
}

std::optional<th::Example> Prompts::prompt(const th::Request& request, const th::TaskOutput& output,
                                           size_t record) const {
  const th::TokenSpan given = request[record].integers(prompt_column(request[record]));
  th::Example made;
  if (translates(request.from(), request.to())) {
    if (is_chat(request[record])) throw th::InputError("a source to translate needs chat = false");
    made = Seq2Seq(model_).prompt(output, record, encoder_input(model_, request.from(), given),
                                  request.to(), kMaxRatio);
  } else {
    th::Tokens tokens =
        is_chat(request[record]) ? th::Tokens(given.begin(), given.end()) : model_.prompt(given);
    if (request.from() == TH_COLUMN_PROMPT) {
      tokens = model_.prompt(model_.encode(healed_prompt(model_, prompt_text(request[record]))));
    }
    if (tokens.size() > context_) {
      if (!keep_overlong(request, output, record)) return std::nullopt;
      const size_t kept = std::min(context_, max_prompt_tokens(model_));
      tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(kept));
    }
    const std::string_view language = request.to().empty() ? request.from() : request.to();
    made = {{bidirectional_sequence(model_, language, std::move(tokens))}, 0, max_tokens_};
    made.sequences[0].attention = TH_CAUSAL;
  }
  made.max_tokens = std::min(made.max_tokens, max_tokens_);
  return made;
}

th::Example Prompts::example(const th::Request& request, th::Example prompt,
                             const th::Hypothesis& sample) const {
  th::Sequence& sequence = prompt.sequences.back();
  // BART writes a <bos> that its samples leave out.
  if (prompt.sequences.size() > 1) sequence = Seq2Seq(model_).target(request.to(), {});
  th::Tokens chosen = sample.tokens;
  if (sample.end_token >= 0) chosen.push_back(sample.end_token);
  sequence.labels.assign(sequence.tokens.size() - 1, TH_NO_LABEL);
  sequence.labels.insert(sequence.labels.end(), chosen.begin(), chosen.end());
  sequence.tokens.insert(sequence.tokens.end(), chosen.begin(), chosen.end());
  sequence.languages.resize(sequence.tokens.size(), sequence.languages.back());
  // A sample that is only BART's <bos> has nothing to learn.
  sequence.labels.push_back(TH_NO_LABEL);
  truncate(sequence, std::clamp<size_t>(sequence.tokens.size() - 1, 1, context_));
  return {std::move(prompt.sequences)};
}

// Prefers the raw text, which a record has outside training, since decoding may be lossy.
std::string Prompts::text_of(th::Record record, const std::string& column) const {
  const std::string raw = column + ".raw";
  if (record.has(raw.c_str())) return std::string(record.text(raw.c_str()));
  return model_.decode(record.integers(column.c_str()));
}

std::string Prompts::prompt_text(th::Record record) const {
  if (record.has("request")) return std::string(record.text("request"));
  return text_of(record, prompt_column(record));
}

std::string Prompts::completion_text(const th::Request& request, size_t record,
                                     const th::Hypothesis& sample) const {
  const bool continues = !is_chat(request[record]) && !translates(request.from(), request.to());
  std::string text = model_.decode(sample.tokens, continues ? TH_TEXT_CONTINUES : 0);
  if (!continues || request.from() != TH_COLUMN_PROMPT) return text;
  return after_whole_prompt(model_, prompt_text(request[record]), std::move(text));
}

std::string Prompts::reference_text(const th::Request& request, size_t record) const {
  const th::Record given = request[record];
  if (given.has(TH_COLUMN_REFERENCE)) return std::string(given.text(TH_COLUMN_REFERENCE));
  const std::string language(request.to());
  return !language.empty() && given.has(language.c_str()) ? text_of(given, language) : "";
}

}  // namespace tasks::grpo
