// SentencePiece. A model from a file behaves as it does in the library. One trained here is also
// lossless, which the library alone is not: it reads U+2581 as a space and mends invalid UTF-8.
#include <fmt/format.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <array>
#include <trainhost/tokenizer.hpp>

#include "common/option_file.hpp"
#include "common/unicode.hpp"
#include "tokenizers/sentencepiece_export.hpp"
#include "tokenizers/sentencepiece_training.hpp"

namespace {

using Processor = sentencepiece::SentencePieceProcessor;

// This prefix marks the saved state of a tokenizer that trainhost trained.
constexpr std::string_view kLosslessMark = "trainhost lossless sentencepiece 1\n";
constexpr char32_t kSpaceSymbol = 0x2581;

void check(const sentencepiece::util::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

class SentencePiece {
 public:
  explicit SentencePiece(const th::Host& host)
      : host_(host), file_(host.find<std::string>("file")) {}

  void build(const th::RecordSource& training_data) {
    if (file_) {
      load(tokenizers::read_option_file("file", *file_));
      return;
    }
    load(std::string(kLosslessMark) + tokenizers::train_sentencepiece(host_, training_data));
    if (const auto wanted = host_.get<int32_t>("vocab_size"); size() < wanted) {
      host_.note(fmt::format("the training data yields only {} pieces, fewer than vocab_size, {}",
                             size(), wanted));
    }
  }

  std::string save() const { return state_; }

  void load(std::string_view state) {
    state_ = state;
    lossless_ = state.starts_with(kLosslessMark);
    if (lossless_) state.remove_prefix(kLosslessMark.size());
    if (!processor_.LoadFromSerializedProto(state).ok()) {
      throw th::OptionError("file", file_.value_or("the saved tokenizer") +
                                        " is not a SentencePiece model (a .model file)");
    }
    check(continuation_processor_.LoadFromSerializedProto(state));
    for (const char* field : {"add_dummy_prefix", "remove_extra_whitespaces"}) {
      check(sentencepiece::SentencePieceTrainer::SetProtoField(
          field, "false", continuation_processor_.mutable_normalizer_spec()));
    }
    if (lossless_) index_bytes();
  }

  int32_t size() const { return processor_.GetPieceSize(); }

  th::Tokens encode(std::string_view text, uint32_t flags) const {
    bool continues = (flags & TH_TEXT_CONTINUES) != 0;
    th::Tokens ids;
    if (!lossless_) {
      check((continues ? continuation_processor_ : processor_).Encode(text, &ids));
      return ids;
    }
    // Every line gets the leading space, so a text has the same ids whole as line by line.
    for (const std::string_view line : unicode::split(text, '\n')) {
      encode_exactly(continues || line.empty() ? std::string(line) : ' ' + std::string(line), ids);
      ids.push_back(byte_ids_['\n']);
      continues = false;
    }
    ids.pop_back();
    return ids;
  }

  std::string decode(th::TokenSpan ids, uint32_t flags) const {
    const bool continues = (flags & TH_TEXT_CONTINUES) != 0;
    std::string text;
    if (!lossless_) {
      check((continues ? continuation_processor_ : processor_)
                .Decode(th::Tokens(ids.begin(), ids.end()), &text));
      return text;
    }
    bool opens_line = !continues;
    for (const int32_t id : ids) {
      const std::string& bytes = bytes_of_.at(id);
      text.append(bytes, opens_line && bytes.starts_with(' ') ? 1 : 0);
      opens_line = id == byte_ids_['\n'] || id == processor_.eos_id();
    }
    return text;
  }

  std::string spell(int32_t id) const { return processor_.IdToPiece(id); }

  std::optional<int32_t> find_special(std::string_view name) const {
    if (name == TH_TOKEN_UNKNOWN) return processor_.unk_id();
    if (name == TH_TOKEN_END && processor_.eos_id() >= 0) return processor_.eos_id();
    const int32_t id = processor_.PieceToId(name);
    return processor_.IsControl(id) ? std::optional(id) : std::nullopt;
  }

  void write(const huggingface::ExportFolder& folder) const {
    tokenizers::export_sentencepiece(processor_, lossless_, host_, folder);
  }

 private:
  void index_bytes() {
    bytes_of_.assign(size(), "");
    for (int32_t id = 0; id < size(); ++id) {
      if (processor_.IsControl(id)) continue;
      unicode::for_each_character(processor_.IdToPiece(id), [&](const unicode::Character& letter) {
        bytes_of_[id] += letter.code == kSpaceSymbol ? " " : letter.bytes;
      });
    }
    for (size_t byte = 0; byte < byte_ids_.size(); ++byte) {
      byte_ids_[byte] = processor_.PieceToId(fmt::format("<0x{:02X}>", byte));
      bytes_of_[byte_ids_[byte]] = static_cast<char>(byte);
    }
  }

  // Characters that the library would alter (U+2581, NUL and invalid UTF-8) bypass it, as byte
  // pieces.
  void encode_exactly(std::string_view text, th::Tokens& ids) const {
    const char* plain = text.data();
    const auto encode_plain_until = [&](const char* end) {
      if (plain == end) return;
      th::Tokens pieces;
      check(continuation_processor_.Encode(std::string_view(plain, end), &pieces));
      ids.insert(ids.end(), pieces.begin(), pieces.end());
    };
    unicode::for_each_character(text, [&](const unicode::Character& letter) {
      if (letter.valid && letter.code != kSpaceSymbol && letter.code != 0) return;
      encode_plain_until(letter.bytes.data());
      for (const unsigned char byte : letter.bytes) ids.push_back(byte_ids_[byte]);
      plain = letter.bytes.data() + letter.bytes.size();
    });
    encode_plain_until(text.data() + text.size());
  }

  th::Host host_;
  std::optional<std::string> file_;
  std::string state_;
  Processor processor_;
  // The same model, set up to neither add nor strip spaces, for TH_TEXT_CONTINUES.
  Processor continuation_processor_;
  bool lossless_ = false;
  std::array<int32_t, 256> byte_ids_{};
  std::vector<std::string> bytes_of_;
};

}  // namespace

TH_EXPORT(huggingface::exportable_tokenizer<SentencePiece>({
    .name = "sentencepiece",
    .summary = "Subword pieces: loads a SentencePiece model, or trains a lossless one",
    .options =
        {
            th::option("file", TH_OPTION_PATH, nullptr,
                       "A .model file to load; without it, one is trained on the training data"),
            th::option("algorithm", TH_OPTION_STRING, "'bpe'", "How training chooses the pieces",
                       "bpe|unigram"),
            th::option("vocab_size", TH_OPTION_INT, "8000",
                       "Pieces to train, counting 256 bytes, <unk> and <eos>", "[260, 2e7]"),
            th::option("character_coverage", TH_OPTION_FLOAT, "0.99995",
                       "Share of the text whose characters get pieces; rarer ones become bytes",
                       "[0.98, 1]"),
            th::option("max_sentences", TH_OPTION_INT, "500000",
                       "Train on a sample of at most this many lines, to bound memory and time",
                       "[1, 1e10]"),
        },
}))
