#include "tokenizers/sentencepiece_training.hpp"

#include <fmt/format.h>
#include <sentencepiece_trainer.h>
#include <trainhost/tokenizer.h>

#include <trainhost/random.hpp>

#include "common/unicode.hpp"

namespace tokenizers {
namespace {

constexpr size_t kMaxSentenceBytes = 1024;

// A uniform sample of a stream of lines, the same every time.
class Reservoir {
 public:
  explicit Reservoir(size_t capacity) : capacity_(capacity) {}

  // A long line counts as several sentences, which bounds the sample's size in bytes too.
  void add_line(std::string_view line) {
    while (line.size() > kMaxSentenceBytes) {
      size_t cut = line.rfind(' ', kMaxSentenceBytes);
      if (cut == std::string_view::npos) {
        cut = kMaxSentenceBytes;
        while (cut > kMaxSentenceBytes - 3 && unicode::Utf8::is_trail(line[cut])) --cut;
      }
      add(line.substr(0, cut));
      // The trainer puts a space before each sentence.
      line.remove_prefix(line[cut] == ' ' ? cut + 1 : cut);
    }
    add(line);
  }

  const std::vector<std::string>& sentences() const { return sentences_; }
  size_t seen() const { return seen_; }

 private:
  void add(std::string_view sentence) {
    if (unicode::trimmed(sentence).empty()) return;
    if (++seen_ <= capacity_) {
      sentences_.emplace_back(sentence);
    } else if (const size_t slot = random_.below(seen_); slot < capacity_) {
      sentences_[slot] = std::string(sentence);
    }
  }

  size_t capacity_;
  size_t seen_ = 0;
  std::vector<std::string> sentences_;
  th::Random random_{0};
};

std::unordered_map<std::string, std::string> trainer_flags(const th::Host& host) {
  return {
      {"model_type", host.get<std::string>("algorithm")},
      {"vocab_size", std::to_string(host.get<int32_t>("vocab_size"))},
      {"hard_vocab_limit", "false"},
      {"character_coverage", fmt::to_string(host.get<double>("character_coverage"))},
      {"normalization_rule_name", "identity"},
      {"remove_extra_whitespaces", "false"},
      {"allow_whitespace_only_pieces", "true"},
      {"byte_fallback", "true"},
      {"bos_id", "-1"},
      {"eos_id", "1"},
      {"eos_piece", TH_TOKEN_END},
      // Fixed, since unigram's sums round differently with each number of threads.
      {"num_threads", "8"},
      {"minloglevel", "2"},
  };
}

}  // namespace

std::string train_sentencepiece(const th::Host& host, const th::RecordSource& training_data) {
  Reservoir sample(host.get<size_t>("max_sentences"));
  training_data.for_each_text([&](std::string_view text) {
    for (const std::string_view line : unicode::split(text, '\n')) sample.add_line(line);
  });
  if (sample.seen() == 0) {
    throw th::InputError("the training data has no text to learn pieces from; set `file`");
  }
  if (sample.seen() > sample.sentences().size()) {
    host.note(fmt::format("learning pieces from a sample of {} of the {} sentences",
                          sample.sentences().size(), sample.seen()));
  }

  std::string model;
  const auto status =
      sentencepiece::SentencePieceTrainer::Train(trainer_flags(host), sample.sentences(), &model);
  if (status.ok()) return model;
  const std::string cause = status.message();
  if (cause.find("smaller than required_chars") != std::string::npos) {
    throw th::OptionError("vocab_size",
                          "has no room for 256 bytes, 2 special tokens and the data's "
                          "characters; raise it, or lower character_coverage");
  }
  throw th::InputError("SentencePiece could not train on this data: " + cause);
}

}  // namespace tokenizers
