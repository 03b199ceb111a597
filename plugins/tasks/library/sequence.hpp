// Building sequences from text, and fitting them into a model's context.
#pragma once

#include <trainhost/task.hpp>

namespace tasks {

inline constexpr const char* cut_to_fit = "cut: longer than the context";

// For the language-modelling tasks.
inline constexpr th_option length_option = th::option(
    "length", TH_OPTION_INT, nullptr,
    "Tokens in a sequence; by default the model's context, or at most 1024 after model.init",
    "[1, 16777216]");

// The column of a record that holds the model's input: "source" in a pair, else "text".
std::string input_column(th::Record record, std::string_view suffix = {});

// True if any of the task's directions has two languages.
bool has_pairs(const th::TaskSetup& setup);

// The option `length`, checked against the model's context. That is also its default, unless the
// task `may_cut` its text anywhere and the host has chosen less.
size_t sequence_length(std::optional<int32_t> option, const th::TaskSetup& setup, bool may_cut);

// The tokens as a bidirectional sequence in one language.
th::Sequence passage(const th::Predictor& predictor, std::string_view language, th::Tokens tokens);

// The same with an end token after them.
th::Sequence ended(const th::Predictor& predictor, std::string_view language, th::TokenSpan tokens);

// The same after `beginning`: the way an encoder reads a record, whatever the task.
th::Sequence sentence(const th::Predictor& predictor, std::string_view language,
                      th::TokenSpan tokens);

// What a pretrained model expects before every text, such as [CLS]. Usually nothing.
th::Tokens beginning(const th::Predictor& predictor);

// The most tokens of text that a sentence of this length holds, and at least one.
size_t room_in_sentence(const th::Predictor& predictor, size_t length);

// The sequence that teaches what follows the first `given` tokens, and then the end token.
th::Sequence completion(const th::Predictor& predictor, std::string_view language,
                        th::Tokens tokens, size_t given);

// Puts a token without a label first. The sequence must have no positions.
void prepend(th::Sequence& sequence, int32_t token);

// Two sequences as one, of the first one's attention. They must have the same usual columns.
th::Sequence concatenated(th::Sequence first, const th::Sequence& second);

// Keeps at most the first `size` tokens of every column.
void truncate(th::Sequence& sequence, size_t size);

// Shortens two sequences, the longer one first, until they have at most `room` tokens together.
void truncate_together(th::Sequence& first, th::Sequence& second, size_t room);

// Counts a record that is too long, and says whether to go on with it. Training drops it, since a
// cut pair teaches a wrong answer. Evaluation cuts it, so that scores always cover every record.
bool keep_overlong(const th::Request& request, const th::TaskOutput& output, size_t record);

// A pair's sentences as one sequence of at most `room` tokens, or nothing if it is dropped.
// Positions restart at the second, so that words that correspond lie at similar positions. Only the
// first has a `beginning`, and only if it `begins`.
std::optional<th::Sequence> side_by_side(const th::Predictor& predictor, const th::Request& request,
                                         const th::TaskOutput& output, size_t record, size_t room,
                                         bool begins);

}  // namespace tasks
