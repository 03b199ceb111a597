#include "tools/export/prompt_layout.hpp"

#include <trainhost/classifier.h>

#include <set>

#include "host/support/error.hpp"
#include "host/support/messages.hpp"
#include "host/task/text_generator.hpp"

namespace trainhost {
namespace {

// For a model that no task prompts, or that tasks prompt in several ways.
PromptLayout plain_layout(const Predictor& predictor) {
  PromptLayout layout{.prefix = {}, .suffix = {}, .max_tokens = TextGenerator::kDefaultLength};
  const int32_t begin = predictor.vocabulary().find(TH_TOKEN_BEGIN);
  if (begin >= 0) layout.prefix = {begin};
  if (predictor.model().info().abilities != TH_MODEL_CAUSAL) {
    layout.suffix = {predictor.vocabulary().end_token()};
  }
  return layout;
}

// Text that a task puts before a source, such as T5's "summarize: ", is left for the user to write.
void leave_out_text(const Vocabulary& vocabulary, PromptLayout& layout) {
  const auto is_text = [&](int32_t id) {
    return id != vocabulary.end_token() && id != vocabulary.find(TH_TOKEN_BEGIN) &&
           id != vocabulary.find(vocabulary.decode(th::Tokens{id}));
  };
  std::erase_if(layout.prefix, is_text);
  std::erase_if(layout.suffix, is_text);
}

PromptLayout layout_of(const Task& task, const Direction& direction, const Predictor& predictor) {
  const std::array<std::string, 1> line{"a"};
  const Example prompt = task.prompt(task.request_for(direction, line, 0, 0)).examples.at(0);
  const th::Tokens& tokens = prompt.sequences.front().tokens;
  const auto text = std::ranges::search(tokens, predictor.vocabulary().encode(line[0]));
  PromptLayout layout = plain_layout(predictor);
  if (!text.empty()) {
    layout.prefix.assign(tokens.begin(), text.begin());
    layout.suffix.assign(text.end(), tokens.end());
  }
  if (prompt.sequences.size() > 1) {
    const th::Tokens& opening = prompt.sequences.back().tokens;
    layout.decoder_start = opening.at(0);
    if (opening.size() > 1) layout.target_language = opening[1];
    leave_out_text(predictor.vocabulary(), layout);
  }
  if (!is_open_ended(prompt, direction)) layout.max_tokens.reset();
  return layout;
}

// For a model that no task prompts, and that may be a classifier.
PromptLayout unprompted_layout(const ModelContext& context) {
  PromptLayout layout = plain_layout(context.predictor());
  const std::optional<ExportedClassifier> classifier = ExportedClassifier::of(context);
  if (!classifier) return layout;
  if ((context.predictor().model().info().abilities & TH_MODEL_ENCODER_DECODER) != 0) {
    const int32_t start = context.predictor().vocabulary().find(TH_TOKEN_DECODER_START);
    if (start >= 0) layout.decoder_start = start;
  }
  if (classifier->head().kind != TH_SEQUENCE_CLASSIFIER) return layout;
  layout.prefix = layout.suffix = {};
  th::Tokens* side = &layout.prefix;
  for (const th_input_part& part : classifier->task().input_template(1)) {
    if (part.token == TH_FIRST_TEXT) {
      side = &layout.suffix;
    } else {
      side->push_back(part.token);
    }
  }
  return layout;
}

}  // namespace

PromptLayout prompt_layout(const ModelContext& context) {
  std::vector<std::pair<Direction, PromptLayout>> layouts;
  // `generate` prefers the tasks that read real pairs.
  for (const bool sources_only : {false, true}) {
    for (const Task& task : context.tasks()) {
      if (task.plugin().table().prompt == nullptr) continue;
      if (task.has_flag(TH_TASK_SOURCES_ONLY) != sources_only) continue;
      for (const Direction& direction : task.directions()) {
        layouts.emplace_back(direction, layout_of(task, direction, context.predictor()));
      }
    }
  }
  if (layouts.empty()) return unprompted_layout(context);

  PromptLayout chosen = layouts[0].second;
  bool is_ambiguous = false;
  for (const auto& [direction, layout] : layouts) {
    if (!chosen.decoder_start) chosen.decoder_start = layout.decoder_start;
    if (layout.decoder_start && layout.decoder_start != chosen.decoder_start) {
      refuse(
          "this model writes several languages, each after its own token, but a decoder of "
          "transformers has one token to start from. Train it with model.preset = \"m2m100\".");
    }
    is_ambiguous |= direction != layouts[0].first &&
                    (layout.prefix != chosen.prefix || layout.suffix != chosen.suffix);
  }
  const Vocabulary& vocabulary = context.predictor().vocabulary();
  std::set<int32_t> targets;
  for (const auto& [direction, layout] : layouts) {
    if (!layout.target_language || !targets.insert(*layout.target_language).second) continue;
    if (layout.target_language == chosen.target_language) continue;
    note("in transformers, it writes {} by default. For {}, pass forced_bos_token_id={}",
         layouts[0].first.to, direction.to, *layout.target_language);
  }
  if (!is_ambiguous) return chosen;
  for (const auto& [direction, layout] : layouts) {
    note("in transformers, lay out a prompt for {} as: {}TEXT{}", direction.label(),
         vocabulary.decode(layout.prefix), vocabulary.decode(layout.suffix));
  }
  PromptLayout plain = plain_layout(context.predictor());
  plain.decoder_start = chosen.decoder_start;
  plain.target_language = chosen.target_language;
  return plain;
}

}  // namespace trainhost
