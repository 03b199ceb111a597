// The backend for Marian and M2M100: SentencePiece splits the text, and vocab.json gives the ids.
// Marian has a SentencePiece model for each side, and M2M100 one for both.
#include <fmt/format.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>
#include <trainhost/languages.h>

#include "common/huggingface/added_tokens.hpp"
#include "common/huggingface/languages.hpp"
#include "common/huggingface/settings.hpp"
#include "common/huggingface/tokenizer.hpp"
#include "common/unicode.hpp"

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

AddedTokens read_added_tokens(const Files& files, const Json& ids, bool parses_specials,
                              Vocabulary& vocabulary) {
  AddedTokenList list(ids);
  std::vector<std::string> usuals{"</s>", "<unk>", "<pad>"};
  if (is_m2m100(files)) usuals.emplace_back("<s>");
  for (const std::string& usual : usuals) {
    if (list.find(usual)) list.add({{"content", usual}, {"special", true}});
  }
  if (is_m2m100(files)) {
    const auto set = setting<std::string>(settings_in(files), "language_codes", "m2m100");
    for (const std::string& token : m2m100_language_tokens(set)) {
      list.add({{"content", token}, {"special", true}});
    }
  }
  list.add_from_settings(files, {}, Json::object());
  AddedTokens tokens(parses_specials);
  for (const Json& entry : list.to_json()) {
    const std::string token = text_at(entry, "content");
    tokens.add(token, vocabulary.add(token, entry["id"], entry["special"]), entry);
  }
  // These are special too, but they are only found at the start of a text.
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const std::string token = vocabulary.spell(id);
    if (!token.empty() && token == language_code(token)) {
      vocabulary.add(token, static_cast<size_t>(id), true);
    }
  }
  return tokens;
}

Stage pieces_of(const Files& files, const char* name, const Vocabulary& vocabulary,
                int32_t unknown) {
  return [opening = load(files, name, false), continuing = load(files, name, true), &vocabulary,
          has_codes = is_marian(files), unknown](Piece piece, th::Tokens& ids) {
    const bool continues = piece.is_first && piece.continues;
    const std::string_view code = continues || !has_codes ? "" : language_code(piece.text);
    if (!code.empty()) ids.push_back(vocabulary.find(code).value_or(unknown));
    std::vector<std::string> pieces;
    const auto status =
        (continues ? continuing : opening)->Encode(piece.text.substr(code.size()), &pieces);
    if (!status.ok()) throw std::runtime_error(status.ToString());
    for (const std::string& each : pieces) {
      ids.push_back(vocabulary.find_plain(each).value_or(unknown));
    }
  };
}

}  // namespace

Backend read_sentencepiece_files(const Files& files, bool parses_specials) {
  const Json settings = settings_in(files);
  if (setting(settings, "separate_vocabs", false)) unimplemented("setting", "separate_vocabs");
  if (follows_settings(files) && !member(settings, "sp_model_kwargs").empty()) {
    unimplemented("setting", "sp_model_kwargs");
  }
  const Json ids = object_in(files, kVocabularyFile);
  Backend backend{std::make_unique<Vocabulary>(ids)};
  const Vocabulary& vocabulary = *backend.vocabulary;
  const AddedTokens added = read_added_tokens(files, ids, parses_specials, *backend.vocabulary);
  std::optional<int32_t> unknown = named_token(settings, "unk_token", vocabulary);
  if (!unknown) unknown = vocabulary.find("<unk>");
  if (!unknown) throw th::InputError("vocab.json has no <unk>");
  backend.specials[TH_TOKEN_UNKNOWN] = *unknown;
  const bool has_one_model = is_m2m100(files);
  if (has_one_model) {
    const auto code = setting<std::string>(settings, "src_lang", "en");
    const std::optional<int32_t> language = find_language_token(vocabulary, code);
    if (!language) unimplemented("src_lang", code);
    backend.specials[TH_TOKEN_BEGIN] = backend.specials[TH_TOKEN_DEFAULT_LANGUAGE] = *language;
  }

  backend.encode =
      [added,
       source = pieces_of(files, has_one_model ? kM2m100File : kSourceFile, vocabulary, *unknown),
       target = pieces_of(files, has_one_model ? kM2m100File : kTargetFile, vocabulary, *unknown)](
          std::string_view text, uint32_t flags) {
        th::Tokens found;
        added({text, true, (flags & TH_TEXT_CONTINUES) != 0}, found,
              (flags & TH_TEXT_TARGET) != 0 ? target : source);
        return found;
      };
  backend.find_special_in = [added](std::string_view text) { return added.find_special(text); };
  backend.decode = make_decoder(Json::parse(kDecoder));
  return backend;
}

}  // namespace huggingface
