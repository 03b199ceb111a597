#pragma once

#include <trainhost/predictor.hpp>

#include "host/generate/engine.hpp"
#include "host/generate/stop_strings.hpp"
#include "host/task/task.hpp"

namespace trainhost {

struct Completion {
  std::string text;
  th::Hypothesis hypothesis;
};

// Gets the completions of the input with this index, as soon as they are done.
using CompletionSink = std::function<void(size_t index, std::vector<Completion>)>;

inline constexpr const char* kCutToContext = "cut: longer than the context";

// Whether a prompt is text to continue, as opposed to a source that has one answer.
bool is_open_ended(const Example& prompt, const Direction& direction);

// The example that continues these tokens, which need not fit into the model's context.
Example plain_prompt(const Predictor& predictor, th::Tokens tokens, uint64_t key);

// Turns lines of text into generated text, through a task's `prompt`.
class TextGenerator {
 public:
  struct Settings {
    GenerationConfig config;
    th_decoding decoding = th::sized<th_decoding>();
    // 0 leaves it to the task and the generation config, and else to kDefaultLength.
    int32_t max_tokens = 0;
    uint64_t key = 0;
    StopStrings stops{};
  };
  // Hears what happens to a line, in the words of a task's tally. It may throw to refuse the line.
  using Warn = std::function<void(size_t line, const std::string& what)>;

  static constexpr int32_t kDefaultLength = 256;

  TextGenerator(const Predictor& predictor, const Task& task, Direction direction,
                Settings settings)
      : predictor_(predictor),
        task_(task),
        direction_(std::move(direction)),
        settings_(std::move(settings)) {}

  // Submits a request for each line. `first` is the index of the first, on which its random draws
  // depend. The generator must live until the engine has run.
  void submit(Engine& engine, std::span<const std::string> lines, size_t first, const Warn& warn,
              const CompletionSink& sink) const;

 private:
  // A line while it is being completed.
  struct Line;

  std::vector<Example> prompts_for(const TaskRequest& request, size_t first,
                                   const Warn& warn) const;
  std::string text_after(std::string_view start, const th::Tokens& tokens) const;
  void request(Engine& engine, Example prompt, const th_decoding& decoding,
               std::function<void(Hypotheses)> on_done) const;
  void go_on_or_finish(Engine& engine, const std::shared_ptr<Line>& line, size_t hypothesis,
                       Example prompt, th::TokenSpan latest) const;
  void finish(Line& line) const;

  const Predictor& predictor_;
  const Task& task_;
  Direction direction_;
  Settings settings_;
};

}  // namespace trainhost
