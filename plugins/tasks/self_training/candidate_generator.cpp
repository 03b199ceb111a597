#include "tasks/self_training/candidate_generator.hpp"

#include "common/serialize.hpp"
#include "common/source_code/extraction.hpp"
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
    const std::string_view problem = th::problem_of(request_[records[i].record], direction.to);
    problems[i] = {problem, candidates(records[i].text(direction.from), std::move(hypotheses[i]),
                                       problem, direction.to)};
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

// The different solutions that the model finished, the likeliest first. What passes is trained on,
// so it must not keep the text around it, which runners leave out too.
std::vector<std::string> CandidateGenerator::candidates(SideText source, Hypotheses hypotheses,
                                                        std::string_view tests,
                                                        std::string_view language) const {
  const auto problem = common::deserialize<source_code::Problem>(tests);
  std::ranges::stable_sort(hypotheses, std::greater{}, &th::Hypothesis::score);
  std::vector<std::string> texts;
  for (const th::Hypothesis& hypothesis : hypotheses) {
    const std::string whole = format_.decode(source, hypothesis.tokens);
    std::string text =
        problem ? source_code::extract_solution(whole, *problem, source_code::syntax_of(language))
                : whole;
    // A pretrained model rarely stops by itself, but it has finished if it went on to other text.
    const bool is_finished = hypothesis.ended || !whole.ends_with(text);
    const bool is_valid = is_finished && !unicode::first_invalid_byte(text);
    if (is_valid && std::ranges::count(texts, text) == 0) texts.push_back(std::move(text));
  }
  return texts;
}

}  // namespace tasks
