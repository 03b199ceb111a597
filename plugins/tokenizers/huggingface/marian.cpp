// Marian's form: a SentencePiece model for each side cuts the text, and vocab.json gives the ids.
#include <fmt/format.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>
#include <trainhost/tokenizer.h>

#include "tokenizers/huggingface/tokenizer.hpp"
#include "tokenizers/unicode.hpp"

namespace huggingface {
namespace {

using Processor = std::shared_ptr<sentencepiece::SentencePieceProcessor>;

constexpr const char* kDecoder = R"({"type": "Sequence", "decoders": [
    {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "},
    {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1}]})";

Processor load(const Files& files, const char* name, bool continues) {
  auto processor = std::make_shared<sentencepiece::SentencePieceProcessor>();
  if (!files.contains(name) || !processor->LoadFromSerializedProto(files.at(name)).ok()) {
    throw th::InputError(fmt::format("{} is not a SentencePiece model", name));
  }
  if (!continues) return processor;
  for (const char* field : {"add_dummy_prefix", "remove_extra_whitespaces"}) {
    const auto status = sentencepiece::SentencePieceTrainer::SetProtoField(
        field, "false", processor->mutable_normalizer_spec());
    if (!status.ok()) throw std::runtime_error(status.ToString());
  }
  return processor;
}

// The ">>de<<" with which a text may start, to ask for that language.
std::string_view language_code(std::string_view text) {
  const size_t end = text.starts_with(">>") ? text.find("<<") : std::string_view::npos;
  return text.substr(0, end == std::string_view::npos ? 0 : end + 2);
}

void add_specials(const Json& settings, Vocabulary& vocabulary) {
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const std::string token = vocabulary.spell(id);
    if (token == "</s>" || token == "<unk>" || token == "<pad>" ||
        (!token.empty() && token == language_code(token))) {
      vocabulary.add(token, static_cast<size_t>(id), true);
    }
  }
  for (const auto& [id, entry] : member(settings, "added_tokens_decoder").items()) {
    const std::string token = text_at(entry, "content");
    if (!setting(entry, "special", false)) unimplemented("added token of Marian's", token);
    vocabulary.add(token, unicode::integer<size_t>(id).value_or(SIZE_MAX), true);
  }
}

}  // namespace

Form read_marian(const Files& files) {
  const Json settings = settings_in(files);
  if (setting(settings, "separate_vocabs", false)) unimplemented("setting", "separate_vocabs");
  Form form{std::make_unique<Vocabulary>(object_in(files, kVocabularyFile))};
  const Vocabulary& vocabulary = *form.vocabulary;
  add_specials(settings, *form.vocabulary);
  std::optional<int32_t> unknown = named_token(settings, "unk_token", vocabulary);
  if (!unknown) unknown = vocabulary.find("<unk>");
  if (!unknown) throw th::InputError("vocab.json has no <unk>");
  form.specials[TH_TOKEN_UNKNOWN] = *unknown;

  std::map<uint32_t, Processor> by_flags;
  for (const uint32_t side : {0, +TH_TEXT_TARGET}) {
    const char* name = side == 0 ? kSourceFile : kTargetFile;
    by_flags[side] = load(files, name, false);
    by_flags[side | TH_TEXT_CONTINUES] = load(files, name, true);
  }
  form.encode = [&vocabulary, by_flags, unknown = *unknown](std::string_view text, uint32_t flags) {
    th::Tokens ids;
    const std::string_view code = (flags & TH_TEXT_CONTINUES) != 0 ? "" : language_code(text);
    if (!code.empty()) ids.push_back(vocabulary.find(code).value_or(unknown));
    std::vector<std::string> pieces;
    const auto status = by_flags.at(flags & (TH_TEXT_TARGET | TH_TEXT_CONTINUES))
                            ->Encode(text.substr(code.size()), &pieces);
    if (!status.ok()) throw std::runtime_error(status.ToString());
    for (const std::string& piece : pieces) {
      ids.push_back(vocabulary.find_plain(piece).value_or(unknown));
    }
    return ids;
  };
  form.decode = make_decoder(Json::parse(kDecoder));
  return form;
}

}  // namespace huggingface
