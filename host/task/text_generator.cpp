#include "host/task/text_generator.hpp"

#include <trainhost/random.h>

#include "host/generate/begin_tokens.hpp"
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

struct TextGenerator::Line {
  size_t index;
  std::string text;
  CompletionSink sink;
  bool is_open_ended;
  Example prompt;
  Hypotheses hypotheses{};
  size_t finished = 0;
};

void TextGenerator::submit(Engine& engine, std::span<const std::string> lines, size_t first,
                           const Warn& warn, const CompletionSink& sink) const {
  std::vector<Example> prompts =
      prompts_for(task_.request_for(direction_, lines, settings_.key, first), first, warn);
  const th_model_info& model = predictor_.model().info();
  for (size_t i = 0; i < prompts.size(); ++i) {
    Example& prompt = prompts[i];
    if (room_after(prompt, model) < 1) {
      warn(first + i, kCutToContext);
      keep_last(prompt.sequences.back(), model.context);
    }
    const bool open_ended = is_open_ended(prompt, direction_);
    apply_length_limit(settings_.config, prompt);
    if (open_ended && prompt.max_tokens == 0) prompt.max_tokens = kDefaultLength;
    if (settings_.max_tokens > 0) prompt.max_tokens = settings_.max_tokens;

    const auto line = std::make_shared<Line>(first + i, lines[i], sink, open_ended, prompt);
    request(engine, std::move(prompt), settings_.decoding, [this, &engine, line](Hypotheses found) {
      line->hypotheses = std::move(found);
      for (size_t each = 0; each < line->hypotheses.size(); ++each) {
        line->prompt.key = th_random(line->prompt.key, each);
        go_on_or_finish(engine, line, each, line->prompt, line->hypotheses[each].tokens);
      }
    });
  }
}

void TextGenerator::request(Engine& engine, Example prompt, const th_decoding& decoding,
                            std::function<void(Hypotheses)> on_done) const {
  engine.submit({std::move(prompt), decoding, &settings_.config,
                 settings_.stops.condition(predictor_.vocabulary()), std::move(on_done)});
}

// Open-ended text that has filled the model's context goes on from the latter half of it. `latest`
// is what the hypothesis has after `prompt`.
void TextGenerator::go_on_or_finish(Engine& engine, const std::shared_ptr<Line>& line,
                                    size_t hypothesis, Example prompt, th::TokenSpan latest) const {
  th::Hypothesis& own = line->hypotheses[hypothesis];
  prompt.max_tokens = line->prompt.max_tokens - static_cast<int32_t>(own.tokens.size());
  if (!line->is_open_ended || own.ended || prompt.max_tokens <= 0) {
    if (++line->finished == line->hypotheses.size()) finish(*line);
    return;
  }
  for (const int32_t token : latest) append_token(prompt.sequences[0], token);
  keep_last(prompt.sequences[0], (predictor_.model().info().context + 1) / 2);
  prompt.key = th_random(prompt.key, own.tokens.size());
  th_decoding decoding = settings_.decoding;
  decoding.hypotheses = 1;
  request(engine, prompt, decoding,
          [this, &engine, &own, line, hypothesis, prompt](Hypotheses found) {
            const th::Hypothesis more = std::move(found.at(0));
            own.tokens.insert(own.tokens.end(), more.tokens.begin(), more.tokens.end());
            own.log_probs.insert(own.log_probs.end(), more.log_probs.begin(), more.log_probs.end());
            own.ended = more.ended;
            own.stopped = more.stopped;
            go_on_or_finish(engine, line, hypothesis, prompt, more.tokens);
          });
}

void TextGenerator::finish(Line& line) const {
  std::vector<Completion> completions;
  for (th::Hypothesis hypothesis : line.hypotheses) {
    drop_begin_tokens(predictor_.vocabulary(), line.prompt, hypothesis);
    if (!line.is_open_ended && is_blank(line.text)) hypothesis = {.ended = true};
    const std::string text =
        text_after(line.is_open_ended ? line.text : std::string(), hypothesis.tokens);
    completions.push_back({settings_.stops.cut(text), std::move(hypothesis)});
  }
  line.sink(line.index, std::move(completions));
}

// How tokens read may depend on those before them, as with a space at the start of a line.
std::string TextGenerator::text_after(std::string_view start, const th::Tokens& tokens) const {
  const Vocabulary& vocabulary = predictor_.vocabulary();
  th::Tokens all = vocabulary.encode(start);
  const std::string before = vocabulary.decode(all);
  all.insert(all.end(), tokens.begin(), tokens.end());
  const std::string whole = vocabulary.decode(all);
  return whole.starts_with(before) ? whole.substr(before.size())
                                   : vocabulary.decode(tokens, TH_TEXT_CONTINUES);
}

}  // namespace trainhost
