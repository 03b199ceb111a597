#include "host/task/text_generator.hpp"

#include <trainhost/random.h>

#include "host/generate/begin_tokens.hpp"
#include "host/generate/search.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

// Keeps the last `count` tokens, as if the text began with them.
void keep_last(th::Sequence& sequence, size_t count) {
  const auto cut = [&](auto& items) {
    items.erase(items.begin(), items.end() - std::min(count, items.size()));
  };
  for (th::Tokens* column :
       {&sequence.tokens, &sequence.labels, &sequence.positions, &sequence.languages}) {
    cut(*column);
  }
  for (auto& [name, items] : sequence.more_integers) cut(items);
  for (auto& [name, items] : sequence.more_floats) cut(items);
  std::iota(sequence.positions.begin(), sequence.positions.end(), 0);
}

}  // namespace

bool is_open_ended(const Example& prompt, const Direction& direction) {
  return direction.to.empty() && prompt.sequences.size() == 1 && prompt.max_tokens == 0;
}

Example plain_prompt(const Predictor& predictor, th::Tokens tokens, uint64_t key) {
  ExampleRules rules = predictor.example_rules();
  rules.must_fit = false;
  const th::Example plain{{{.tokens = std::move(tokens)}}};
  Example prompt = checked_example(*th::ExampleViews({&plain, 1}).data(), rules);
  prompt.key = key;
  return prompt;
}

std::vector<Example> TextGenerator::prompts_for(const TaskRequest& request, size_t first,
                                                const Warn& warn) const {
  if (task_.plugin().table().prompt != nullptr) {
    TaskOutput output = task_.prompt(request);
    for (const auto& [record, what] : output.events) warn(first + record, what);
    return std::move(output.examples);
  }
  std::vector<Example> prompts;
  for (size_t i = 0; i < request.records.size(); ++i) {
    const th_column text = request.records[i][0].view();
    const auto* ids = static_cast<const int32_t*>(text.data);
    th::Tokens tokens(ids, ids + text.count);
    const bool is_mid_stream = task_.info().window > 0 || predictor_.lineage().layout_version == 0;
    const int32_t start = task_.prompt_start(text.count, is_mid_stream ? TH_TEXT_CONTINUES : 0);
    if (start >= 0) tokens.insert(tokens.begin(), start);
    prompts.push_back(plain_prompt(predictor_, std::move(tokens), request.keys[i]));
  }
  return prompts;
}

std::vector<std::vector<Completion>> TextGenerator::complete(std::span<const std::string> lines,
                                                             size_t first, const Warn& warn) const {
  std::vector<Example> prompts =
      prompts_for(task_.request_for(direction_, lines, settings_.key, first), first, warn);
  std::vector<bool> open_ended;
  for (Example& prompt : prompts) {
    if (room_after(prompt, predictor_.model()) < 1) {
      warn(first + open_ended.size(), "longer than the model's context, so only its end is read");
      keep_last(prompt.sequences.back(), predictor_.model().info().context);
    }
    open_ended.push_back(is_open_ended(prompt, direction_));
    apply_length_limit(predictor_.generation(), prompt);
    if (open_ended.back() && prompt.max_tokens == 0) prompt.max_tokens = kDefaultLength;
    if (settings_.max_tokens > 0) prompt.max_tokens = settings_.max_tokens;
  }
  std::vector<Hypotheses> found =
      search(predictor_.block_runner(), predictor_.generation(), prompts, settings_.decoding,
             settings_.stops.condition(predictor_.vocabulary()));

  std::vector<std::vector<Completion>> completions(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    for (th::Hypothesis& hypothesis : found[i]) {
      prompts[i].key = th_random(prompts[i].key, completions[i].size());
      if (open_ended[i]) continue_past_context(prompts[i], hypothesis);
      drop_begin_tokens(predictor_.vocabulary(), prompts[i], hypothesis.tokens);
      if (!open_ended[i] && is_blank(lines[i])) hypothesis = {};
      const std::string text = text_after(open_ended[i] ? lines[i] : "", hypothesis.tokens);
      completions[i].push_back({settings_.stops.cut(text), hypothesis.score});
    }
  }
  return completions;
}

// How tokens read may depend on those before them, as with a space at the start of a line.
std::string TextGenerator::text_after(const std::string& start, const th::Tokens& tokens) const {
  const Vocabulary& vocabulary = predictor_.vocabulary();
  th::Tokens all = vocabulary.encode(start);
  const std::string before = vocabulary.decode(all);
  all.insert(all.end(), tokens.begin(), tokens.end());
  const std::string whole = vocabulary.decode(all);
  return whole.starts_with(before) ? whole.substr(before.size())
                                   : vocabulary.decode(tokens, TH_TEXT_CONTINUES);
}

// Text that has filled the model's context goes on from the latter half of it.
void TextGenerator::continue_past_context(Example prompt, th::Hypothesis& hypothesis) const {
  const int32_t wanted = prompt.max_tokens;
  th_decoding decoding = settings_.decoding;
  decoding.hypotheses = 1;
  th::Tokens latest = hypothesis.tokens;
  while (!hypothesis.ended && std::ssize(hypothesis.tokens) < wanted) {
    for (const int32_t token : latest) append_token(prompt.sequences[0], token);
    keep_last(prompt.sequences[0], (predictor_.model().info().context + 1) / 2);
    prompt.max_tokens = wanted - static_cast<int32_t>(hypothesis.tokens.size());
    prompt.key = th_random(prompt.key, hypothesis.tokens.size());
    const th::Hypothesis more =
        search(predictor_.block_runner(), predictor_.generation(), {&prompt, 1}, decoding,
               settings_.stops.condition(predictor_.vocabulary()))[0][0];
    latest = more.tokens;
    hypothesis.tokens.insert(hypothesis.tokens.end(), latest.begin(), latest.end());
    hypothesis.ended = more.ended;
  }
}

}  // namespace trainhost
