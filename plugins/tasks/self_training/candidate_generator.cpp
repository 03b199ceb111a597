#include "tasks/self_training/candidate_generator.hpp"

#include "common/unicode.hpp"

namespace tasks {

std::vector<std::vector<std::string>> CandidateGenerator::hypothesis_texts(
    const Direction& direction, std::span<const RecordTexts> records) const {
  const std::vector<Hypotheses> hypotheses = generate(direction, records);
  std::vector<std::vector<std::string>> texts(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    for (const th::Hypothesis& hypothesis : hypotheses[i]) {
      texts[i].push_back(format_.decode(records[i].text(direction.from), hypothesis.tokens));
    }
  }
  return texts;
}

std::vector<common::SearchResult> CandidateGenerator::generate_and_test(
    const Direction& direction, const th::Judge& runner, std::span<RecordTexts> records) const {
  std::vector<Hypotheses> hypotheses = generate(direction, records);
  std::vector<common::RankedCandidates> problems(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    problems[i] = {th::problem_of(request_[records[i].record], direction.to),
                   candidates(records[i].text(direction.from), std::move(hypotheses[i]))};
  }
  std::vector<common::SearchResult> outcomes = common::find_first_passing(runner, problems);
  for (size_t i = 0; i < records.size(); ++i) {
    if (const std::optional<size_t> passed_rank = outcomes[i].passed_rank) {
      records[i].texts[direction.to] = std::move(problems[i].candidates[*passed_rank]);
    }
  }
  return outcomes;
}

std::vector<CandidateGenerator::Hypotheses> CandidateGenerator::generate(
    const Direction& direction, std::span<const RecordTexts> records) const {
  std::vector<th::Example> prompts;
  std::vector<uint64_t> keys;
  for (const RecordTexts& item : records) {
    prompts.push_back(
        format_.prompt(output_, item.record, item.text(direction.from), direction.to));
    keys.push_back(th::subkey(request_.key(item.record), "decoding"));
  }
  return predictor_.generate(prompts, keys, decoding_);
}

// The different texts that the model finished, the likeliest first.
std::vector<std::string> CandidateGenerator::candidates(SideText source,
                                                        Hypotheses hypotheses) const {
  std::ranges::stable_sort(hypotheses, std::greater{}, &th::Hypothesis::score);
  std::vector<std::string> texts;
  for (const th::Hypothesis& hypothesis : hypotheses) {
    std::string text = format_.decode(source, hypothesis.tokens);
    const bool is_valid = hypothesis.ended && !unicode::first_invalid_byte(text);
    if (is_valid && std::ranges::count(texts, text) == 0) texts.push_back(std::move(text));
  }
  return texts;
}

}  // namespace tasks
