// Generates candidate code for records, and runs its tests.
#pragma once

#include <map>

#include "common/first_passing.hpp"
#include "tasks/self_training/prompt_format.hpp"

namespace tasks {

// From one side to another. A side is a language, or "prompt".
struct Direction {
  std::string from;
  std::string to;
};

// A record's texts by side: its source, and the candidates that have passed so far.
struct RecordTexts {
  size_t record;
  std::map<std::string, std::string> texts;

  SideText text(const std::string& side) const { return {side, texts.at(side)}; }
};

// It lives for one call of the task, and borrows its constructor's arguments.
class CandidateGenerator {
 public:
  CandidateGenerator(th::Predictor predictor, const PromptFormat& format,
                     const th::Request& request, const th::TaskOutput& output,
                     const th_decoding& decoding)
      : predictor_(predictor),
        format_(format),
        request_(request),
        output_(output),
        decoding_(decoding) {}

  // Returns all the hypotheses of each record as text, untested.
  std::vector<std::vector<std::string>> hypothesis_texts(
      const Direction& direction, std::span<const RecordTexts> records) const;

  // Adds to each record its best passing candidate in the language direction.to, if it has one.
  std::vector<common::SearchResult> generate_and_test(const Direction& direction,
                                                      const th::Judge& runner,
                                                      std::span<RecordTexts> records) const;

 private:
  using Hypotheses = std::vector<th::Hypothesis>;

  std::vector<Hypotheses> generate(const Direction& direction,
                                   std::span<const RecordTexts> records) const;
  std::vector<std::string> candidates(SideText source, Hypotheses hypotheses,
                                      std::string_view tests, std::string_view language) const;

  th::Predictor predictor_;
  const PromptFormat& format_;
  th::Request request_;
  th::TaskOutput output_;
  th_decoding decoding_;
};

}  // namespace tasks
