// Building sequences from text, and fitting them into a model's context.
#pragma once

#include <trainhost/task.hpp>

namespace tasks {

inline constexpr const char* cut_to_fit = "cut: longer than the context";

// The option `length` of the language-modelling tasks.
inline constexpr th_option length_option = th::option(
    "length", TH_OPTION_INT, nullptr,
    "Tokens in a sequence; by default the model's context, or at most 1024 after model.init",
    "[1, 16777216]");

// An option that may change when a run resumes.
constexpr th_option mutable_option(const char* name, th_option_type type, const char* fallback,
                                   const char* help, const char* allowed = nullptr) {
  return th::option(name, type, fallback, help, allowed, TH_OPTION_MUTABLE);
}

// True if the data has records, and `test` holds for none. It stops at the first for which it does.
bool no_record_satisfies(const th::RecordSource& data, const std::function<bool(th::Record)>& test);

// The column of a record that holds the model's input: "source" in a pair, else "text".
std::string input_column(th::Record record, std::string_view suffix = {});

// True if any of the task's directions has two languages.
bool has_pairs(const th::TaskSetup& setup);

// The option `length`, checked against the model's context. The default is that context, or the
// host's shorter default length if the task `may_cut` its text anywhere.
size_t sequence_length(std::optional<int32_t> option, const th::TaskSetup& setup, bool may_cut);

// The tokens as a bidirectional sequence in one language.
th::Sequence bidirectional_sequence(const th::Predictor& predictor, std::string_view language,
                                    th::Tokens tokens);

// A bidirectional sequence of the tokens and the end token.
th::Sequence with_eos(const th::Predictor& predictor, std::string_view language,
                      th::TokenSpan tokens);

// A bidirectional sequence of `bos_tokens`, the tokens and the end token. Every task gives an
// encoder its text in this form. For M2M100 and NLLB, the first token is the language's.
th::Sequence encoder_input(const th::Predictor& predictor, std::string_view language,
                           th::TokenSpan tokens);

// The name of the special token that stands for a language.
std::string language_token_name(std::string_view language);

// That token, if the vocabulary has it. A language is refused if the model needs a token of its own
// for each, and has none for this one.
std::optional<int32_t> find_language_token(const th::Predictor& predictor,
                                           std::string_view language);

// What a pretrained model expects before every text, such as [CLS]. Usually nothing.
th::Tokens bos_tokens(const th::Predictor& predictor);

// How many tokens of text fit in an `encoder_input` of this length; at least one.
size_t max_text_tokens(const th::Predictor& predictor, size_t length);

// A prompt of code, less the white space at its end if the tokenizer would join that to the
// indentation after it. A model that saw it as a token of its own would take the block for ended.
std::string_view healed_prompt(const th::Predictor& predictor, std::string_view text);

// What a model wrote after `healed_prompt`, less the white space that the whole prompt has already.
std::string after_whole_prompt(const th::Predictor& predictor, std::string_view prompt,
                               std::string written);

// A causal sequence whose labels are the tokens after the first `given`, and then the end token.
th::Sequence completion_sequence(const th::Predictor& predictor, std::string_view language,
                                 th::Tokens tokens, size_t given);

// Inserts a token with no label at the start. The sequence must have no positions.
void prepend(th::Sequence& sequence, int32_t token);

// Joins two sequences, with the attention of the first. Both must have the same standard columns.
th::Sequence concatenated(th::Sequence first, const th::Sequence& second);

// Keeps at most the first `size` tokens of every column.
void truncate(th::Sequence& sequence, size_t size);

// Shortens two sequences, the longer one first, until they have at most `room` tokens together.
void truncate_together(th::Sequence& first, th::Sequence& second, size_t room);

// Counts a record that is too long, and returns whether to keep it. Training drops it, since a
// truncated pair has a wrong target. Evaluation truncates it, so that scores cover every record.
bool keep_overlong(const th::Request& request, const th::TaskOutput& output, size_t record);

// A pair's two sides as one sequence of at most `room` tokens, or nothing if the pair is dropped.
// Positions restart at the second side, as in XLM, so that corresponding words have similar
// positions. With `adds_bos`, the first side starts with `bos_tokens`.
std::optional<th::Sequence> concatenate_pair(const th::Predictor& predictor,
                                             const th::Request& request,
                                             const th::TaskOutput& output, size_t record,
                                             size_t room, bool adds_bos);

}  // namespace tasks
