#include "common/huggingface/tokenizer.hpp"

#include <trainhost/classifier.h>
#include <trainhost/huggingface.h>
#include <trainhost/languages.h>

#include "common/huggingface/languages.hpp"
#include "common/huggingface/settings.hpp"
#include "common/unicode.hpp"

namespace huggingface {
namespace {

// Calls `use` with the text as valid UTF-8.
template <class Use>
auto with_valid(std::string_view text, const Use& use) {
  if (!unicode::first_invalid_byte(text)) return use(text);
  return use(unicode::to_valid_utf8(text));
}

}  // namespace

Tokenizer::Tokenizer(const Files& files, bool parses_specials)
    : backend_((is_marian(files) || is_m2m100(files)
                    ? read_sentencepiece_files
                    : read_tokenizer_json)(files, parses_specials)) {
  resolve_special_tokens(files);
}

// Each special token comes from the first of these that has it: the backend, the settings, the
// model's config, the usual names.
void Tokenizer::resolve_special_tokens(const Files& files) {
  const Json settings = settings_in(files);
  const Json model = object_in(files, kModelFile);
  const auto offer = [&](const char* name, std::optional<int32_t> id) {
    if (id) backend_.specials.emplace(name, *id);
  };
  const Json generation = follows_settings(files) ? object_in(files, kGenerationFile) : Json();
  const auto in_model = [&](const char* key) {
    const Json& id = member(member(model, key).is_null() ? generation : model, key);
    const bool is_list = follows_settings(files) && id.is_array() && !id.empty();
    return vocabulary().checked(is_list ? id[0] : id);
  };

  offer(TH_TOKEN_END, named_token(settings, "eos_token", vocabulary()));
  offer(TH_TOKEN_END, named_token(settings, "sep_token", vocabulary()));
  offer(TH_TOKEN_END, in_model("eos_token_id"));
  for (const char* usual : {"<|endoftext|>", "</s>", "[SEP]"}) {
    offer(TH_TOKEN_END, find_special(usual));
  }
  offer(TH_TOKEN_MASK, named_token(settings, "mask_token", vocabulary()));
  offer(TH_TOKEN_MASK, find_special(TH_TOKEN_MASK));
  offer(TH_TOKEN_MASK, find_special("[MASK]"));
  // GPT-2's settings name its end token as unk_token too, though it can encode any text.
  if (const auto unknown = named_token(settings, "unk_token", vocabulary());
      unknown != find_special(TH_TOKEN_END)) {
    offer(TH_TOKEN_UNKNOWN, unknown);
  }
  offer(TH_TOKEN_DECODER_START, in_model("decoder_start_token_id"));
  if (is_marian(files)) offer(TH_TOKEN_DECODER_START, find_special("<pad>"));
  offer(TH_TOKEN_PADDING, vocabulary().checked(member(model, "pad_token_id")));
  offer(TH_TOKEN_PADDING, named_token(settings, "pad_token", vocabulary()));
  offer(TH_TOKEN_END_ONLY, find_special(TH_TOKEN_END));
}

th::Tokens Tokenizer::encode(std::string_view text, uint32_t flags) const {
  return with_valid(text, [&](std::string_view valid) { return backend_.encode(valid, flags); });
}

th::Tokens Tokenizer::encode_markup(std::string_view text, std::span<const uint8_t> is_markup,
                                    uint32_t flags) const {
  if (!backend_.encode_markup) return encode(text, flags);
  if (unicode::first_invalid_byte(text))
    throw th::InputError("the conversation is not valid UTF-8");
  return backend_.encode_markup(text, is_markup, flags);
}

std::optional<int32_t> Tokenizer::find_special_in(std::string_view text) const {
  return with_valid(text, backend_.find_special_in);
}

std::string Tokenizer::decode(th::TokenSpan ids, uint32_t flags) const {
  std::vector<std::string> tokens;
  for (const int32_t id : ids) tokens.push_back(vocabulary().spell(id));
  return backend_.decode(std::move(tokens), (flags & TH_TEXT_CONTINUES) != 0);
}

std::optional<int32_t> Tokenizer::find_special(std::string_view name) const {
  if (const auto found = backend_.specials.find(name); found != backend_.specials.end()) {
    return found->second;
  }
  constexpr std::string_view kLanguage = "<lang:";
  if (name.starts_with(kLanguage) && backend_.specials.contains(TH_TOKEN_DEFAULT_LANGUAGE)) {
    name.remove_prefix(kLanguage.size());
    return find_language_token(vocabulary(), std::string(name.substr(0, name.size() - 1)));
  }
  // A token that is merely spelt "<bos>" does not go before every text.
  const auto id = name == TH_TOKEN_BEGIN ? std::nullopt : vocabulary().find_added(name);
  return id && vocabulary().is_special(*id) ? id : std::nullopt;
}

}  // namespace huggingface
