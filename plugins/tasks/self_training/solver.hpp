// Has the model write code for records, and tests what it wrote.
#pragma once

#include <map>

#include "common/first_passing.hpp"
#include "tasks/self_training/writer.hpp"

namespace tasks {

// A direction between two sides.
struct Way {
  std::string from;
  std::string to;
};

// A record's texts so far, by their sides: its source, and the candidates that have passed.
struct Attempt {
  size_t record;
  std::map<std::string, std::string> texts;

  Text text(const std::string& side) const { return {side, texts.at(side)}; }
};

// It serves one call of the task, and borrows its arguments.
class Solver {
 public:
  Solver(th::Predictor predictor, const Writer& writer, const th::Request& request,
         const th::TaskOutput& output, const th_decoding& decoding)
      : predictor_(predictor),
        writer_(writer),
        request_(request),
        output_(output),
        decoding_(decoding) {}

  // For each attempt, every hypothesis that the decoding asks for.
  std::vector<std::vector<std::string>> answers(const Way& way,
                                                std::span<const Attempt> attempts) const;

  // Gives each attempt its best passing candidate in the language way.to, if it has one.
  std::vector<common::SearchResult> solve(const Way& way, const th::Judge& judge,
                                          std::span<Attempt> attempts) const;

 private:
  using Hypotheses = std::vector<th::Hypothesis>;

  std::vector<Hypotheses> generate(const Way& way, std::span<const Attempt> attempts) const;
  std::vector<std::string> candidates(Text source, Hypotheses hypotheses) const;

  th::Predictor predictor_;
  const Writer& writer_;
  th::Request request_;
  th::TaskOutput output_;
  th_decoding decoding_;
};

}  // namespace tasks
