#include "tasks/self_training/solver.hpp"

#include "common/unicode.hpp"

namespace tasks {

std::vector<std::vector<std::string>> Solver::answers(const Way& way,
                                                      std::span<const Attempt> attempts) const {
  const std::vector<Hypotheses> hypotheses = generate(way, attempts);
  std::vector<std::vector<std::string>> texts(attempts.size());
  for (size_t i = 0; i < attempts.size(); ++i) {
    for (const th::Hypothesis& hypothesis : hypotheses[i]) {
      texts[i].push_back(writer_.answer(attempts[i].text(way.from), hypothesis.tokens));
    }
  }
  return texts;
}

std::vector<common::SearchResult> Solver::solve(const Way& way, const th::Judge& judge,
                                                std::span<Attempt> attempts) const {
  std::vector<Hypotheses> hypotheses = generate(way, attempts);
  std::vector<common::RankedCandidates> problems(attempts.size());
  for (size_t i = 0; i < attempts.size(); ++i) {
    problems[i] = {th::problem_of(request_[attempts[i].record], way.to),
                   candidates(attempts[i].text(way.from), std::move(hypotheses[i]))};
  }
  std::vector<common::SearchResult> outcomes = common::find_first_passing(judge, problems);
  for (size_t i = 0; i < attempts.size(); ++i) {
    if (const std::optional<size_t> passed_rank = outcomes[i].passed_rank) {
      attempts[i].texts[way.to] = std::move(problems[i].candidates[*passed_rank]);
    }
  }
  return outcomes;
}

std::vector<Solver::Hypotheses> Solver::generate(const Way& way,
                                                 std::span<const Attempt> attempts) const {
  std::vector<th::Example> prompts;
  std::vector<uint64_t> keys;
  for (const Attempt& attempt : attempts) {
    prompts.push_back(writer_.prompt(output_, attempt.record, attempt.text(way.from), way.to));
    keys.push_back(th::subkey(request_.key(attempt.record), "decoding"));
  }
  return predictor_.generate(prompts, keys, decoding_);
}

// The different texts that the model finished, the likeliest first.
std::vector<std::string> Solver::candidates(Text source, Hypotheses hypotheses) const {
  std::ranges::stable_sort(hypotheses, std::greater{}, &th::Hypothesis::score);
  std::vector<std::string> texts;
  for (const th::Hypothesis& hypothesis : hypotheses) {
    std::string text = writer_.answer(source, hypothesis.tokens);
    const bool is_sound = hypothesis.ended && !unicode::first_invalid_byte(text);
    if (is_sound && std::ranges::count(texts, text) == 0) texts.push_back(std::move(text));
  }
  return texts;
}

}  // namespace tasks
