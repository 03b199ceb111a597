#include "tokenizers/huggingface/tokenizer.hpp"

#include <trainhost/huggingface.h>
#include <trainhost/tokenizer.h>

#include "tokenizers/unicode.hpp"

namespace huggingface {

Json settings_in(const Files& files) {
  Json settings = object_in(files, kSpecialsFile);
  const Json config = object_in(files, kSettingsFile);
  for (const auto& [key, value] : config.items()) {
    if (!value.is_null()) settings[key] = value;
  }
  return settings;
}

std::optional<int32_t> named_token(const Json& settings, const char* key,
                                   const Vocabulary& vocabulary) {
  const Json& token = member(settings, key);
  if (token.is_null()) return std::nullopt;
  const std::string spelling =
      token.is_object() ? text_at(token, "content") : text_at(settings, key);
  const std::optional<int32_t> added = vocabulary.find_added(spelling);
  return added ? added : vocabulary.find(spelling);
}

Tokenizer::Tokenizer(const Files& files) {
  try {
    form_ = files.contains(kSourceFile) ? read_marian(files) : read_tokenizer_json(files);
    settle_specials(files);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw th::InputError("a value is malformed:" + std::string(cause.substr(cause.find(']') + 1)));
  }
}

// The first source that has a token gives it: the form, the settings, the model, the usual names.
void Tokenizer::settle_specials(const Files& files) {
  const Json settings = settings_in(files);
  const Json model = object_in(files, kModelFile);
  const auto offer = [&](const char* name, std::optional<int32_t> id) {
    if (id) form_.specials.emplace(name, *id);
  };
  const auto in_model = [&](const char* key) { return vocabulary().checked(member(model, key)); };

  offer(TH_TOKEN_END, named_token(settings, "eos_token", vocabulary()));
  offer(TH_TOKEN_END, named_token(settings, "sep_token", vocabulary()));
  offer(TH_TOKEN_END, in_model("eos_token_id"));
  for (const char* usual : {"<|endoftext|>", "</s>", "[SEP]"}) {
    offer(TH_TOKEN_END, find_special(usual));
  }
  offer(TH_TOKEN_MASK, named_token(settings, "mask_token", vocabulary()));
  offer(TH_TOKEN_MASK, find_special(TH_TOKEN_MASK));
  offer(TH_TOKEN_MASK, find_special("[MASK]"));
  // GPT-2's settings call its end token unknown too, though no text is unknown to it.
  if (const auto unknown = named_token(settings, "unk_token", vocabulary());
      unknown != find_special(TH_TOKEN_END)) {
    offer(TH_TOKEN_UNKNOWN, unknown);
  }
  offer(TH_TOKEN_DECODER_START, in_model("decoder_start_token_id"));
  if (files.contains(kSourceFile)) offer(TH_TOKEN_DECODER_START, find_special("<pad>"));
  offer(TH_TOKEN_END_ONLY, find_special(TH_TOKEN_END));
}

th::Tokens Tokenizer::encode(std::string_view text, uint32_t flags) const {
  if (!unicode::first_invalid_byte(text)) return form_.encode(text, flags);
  std::string mended;
  for (const char32_t code : unicode::code_points(text)) unicode::append(mended, code);
  return form_.encode(mended, flags);
}

std::string Tokenizer::decode(th::TokenSpan ids, uint32_t flags) const {
  std::vector<std::string> tokens;
  for (const int32_t id : ids) tokens.push_back(vocabulary().spell(id));
  return form_.decode(std::move(tokens), (flags & TH_TEXT_CONTINUES) != 0);
}

std::optional<int32_t> Tokenizer::find_special(std::string_view name) const {
  if (const auto found = form_.specials.find(name); found != form_.specials.end()) {
    return found->second;
  }
  // A token that is merely spelt "<bos>" does not go before every text.
  const auto id = name == TH_TOKEN_BEGIN ? std::nullopt : vocabulary().find_added(name);
  return id && vocabulary().is_special(*id) ? id : std::nullopt;
}

}  // namespace huggingface
