// The backend for a tokenizer.json: added tokens, a normalizer, a pre-tokenizer and a model.
#include <trainhost/languages.h>

#include "common/huggingface/added_tokens.hpp"
#include "common/huggingface/auto_tokenizer.hpp"
#include "common/huggingface/classes.hpp"
#include "common/huggingface/normalizers.hpp"
#include "common/huggingface/oniguruma.hpp"
#include "common/huggingface/post_processor.hpp"
#include "common/huggingface/tokenizer.hpp"

namespace huggingface {
namespace {

// Moves the borders of a piece's markup to where they lie in its normalised text, of `size` bytes.
std::vector<uint8_t> normalized_markup(const Normalizer& normalize, Piece piece, size_t size) {
  std::vector<uint8_t> is_markup;
  for (size_t end = 1; end <= piece.text.size(); ++end) {
    if (end < piece.text.size() && piece.is_markup[end] == piece.is_markup[end - 1]) continue;
    const size_t border =
        normalize(piece.text.substr(0, end), piece.is_first && piece.continues).size();
    is_markup.resize(std::max(border, is_markup.size()), piece.is_markup[end - 1]);
  }
  is_markup.resize(size);
  return is_markup;
}

// With `keeps_markup`, `next` looks for special tokens.
Stage normalized(Normalizer normalize, bool keeps_markup, Stage next) {
  if (!normalize) return next;
  return [normalize = std::move(normalize), keeps_markup, next = std::move(next)](Piece piece,
                                                                                  th::Tokens& ids) {
    const std::string text = normalize(piece.text, piece.is_first && piece.continues);
    std::vector<uint8_t> is_markup;
    if (keeps_markup && !piece.is_markup.empty())
      is_markup = normalized_markup(normalize, piece, text.size());
    next({text, piece.is_first, piece.continues, is_markup}, ids);
  };
}

void read_bos_and_eos(const Json& pipeline, Backend& backend) {
  const auto set = [&](const char* name, th::Tokens ids) {
    if (!std::ranges::all_of(
            ids, [&](int32_t id) { return id >= 0 && id < backend.vocabulary->size(); })) {
      throw th::InputError("a token of the post_processor is not in the vocabulary");
    }
    // An exported decoder-only translator has a language token here, but the task adds that itself.
    std::erase_if(ids,
                  [&](int32_t id) { return backend.vocabulary->spell(id).starts_with("<lang:"); });
    if (ids.size() > 1) unimplemented("post_processor", "several tokens on one side of a text");
    if (!ids.empty()) backend.specials[name] = ids[0];
  };
  const PostProcessor post_processor = read_post_processor(pipeline);
  set(TH_TOKEN_BEGIN, post_processor.prefix);
  set(TH_TOKEN_END, post_processor.suffix);
}

}  // namespace

Backend read_tokenizer_json(const Files& files, bool parses_specials) {
  ResolvedTokenizer resolved = resolve(files);
  Json& config = resolved.pipeline;
  if (follows_settings(files)) translate_patterns(config);
  const Json& model = member(config, "model");
  Backend backend{std::make_unique<Vocabulary>(member(model, "vocab"))};

  Normalizer normalize = make_normalizer(member(config, "normalizer"));
  AddedTokens as_written(parses_specials);
  AddedTokens as_normalized(parses_specials);
  for (const Json& entry : list_at(config, "added_tokens")) {
    const std::string content = text_at(entry, "content");
    const bool is_special = setting(entry, "special", false);
    const int32_t id = backend.vocabulary->add(content, member(entry, "id"), is_special);
    if (setting(entry, "normalized", !is_special)) {
      as_normalized.add(normalize ? normalize(content, false) : content, id, entry);
    } else {
      as_written.add(content, id, entry);
    }
  }

  backend.find_special_in = [as_written, as_normalized, normalize](std::string_view text) {
    const std::optional<int32_t> found = as_written.find_special(text);
    if (found || !as_normalized.has_specials()) return found;
    return as_normalized.find_special(normalize ? normalize(text, false) : text);
  };

  Stage chain =
      make_pre_tokenizer(member(config, "pre_tokenizer"), make_model(model, *backend.vocabulary));
  const bool has_normalized_specials = as_normalized.has_specials();
  chain = with_added_tokens(std::move(as_normalized), std::move(chain));
  chain = normalized(std::move(normalize), has_normalized_specials, std::move(chain));
  chain = with_added_tokens(std::move(as_written), std::move(chain));
  const auto encode = [shared = std::make_shared<Stage>(std::move(chain))](Piece piece) {
    th::Tokens ids;
    ids.reserve(piece.text.size() / 3);
    (*shared)(piece, ids);
    return ids;
  };
  backend.encode = [encode](std::string_view text, uint32_t flags) {
    return encode({text, true, (flags & TH_TEXT_CONTINUES) != 0});
  };
  // Markup that continues earlier text follows a special token, as a later piece of one text does.
  backend.encode_markup = [encode](std::string_view text, std::span<const uint8_t> is_markup,
                                   uint32_t flags) {
    return encode({text, (flags & TH_TEXT_CONTINUES) == 0, false, is_markup});
  };
  backend.decode = make_decoder(member(config, "decoder"));
  read_bos_and_eos(config, backend);
  if (resolved.class_name == kNllbClass) {
    backend.specials[TH_TOKEN_DEFAULT_LANGUAGE] = backend.specials.at(TH_TOKEN_BEGIN);
  }
  backend.templates = read_input_templates(files, resolved.class_name, config);
  if (const auto unknown = unknown_token(model, *backend.vocabulary)) {
    backend.specials[TH_TOKEN_UNKNOWN] = *unknown;
  }
  return backend;
}

}  // namespace huggingface
