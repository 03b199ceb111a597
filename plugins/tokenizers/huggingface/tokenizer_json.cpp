// The form of the `tokenizers` library: added tokens, a normaliser, a pre-tokeniser and a model.
#include <trainhost/tokenizer.h>

#include "tokenizers/huggingface/added_tokens.hpp"
#include "tokenizers/huggingface/normalizers.hpp"
#include "tokenizers/huggingface/tokenizer.hpp"

namespace huggingface {
namespace {

Stage with_added_tokens(AddedTokens tokens, Stage next) {
  return [tokens = std::move(tokens), next = std::move(next)](Piece piece, th::Tokens& ids) {
    tokens(piece, ids, next);
  };
}

Stage normalized(Normalizer normalize, Stage next) {
  if (!normalize) return next;
  return [normalize = std::move(normalize), next = std::move(next)](Piece piece, th::Tokens& ids) {
    const std::string text = normalize(piece.text, piece.is_first && piece.continues);
    piece.text = text;
    next(piece, ids);
  };
}

// Learns which tokens the "post_processor" puts around a single text.
void read_frame(const Json& config, Form& form) {
  const auto set = [&](const char* name, const Json& id) {
    const std::optional<int32_t> token = form.vocabulary->checked(id);
    if (!token) throw th::InputError("a token of the post_processor is not in the vocabulary");
    if (!form.specials.emplace(name, *token).second) {
      unimplemented("post_processor", "several tokens on one side of a text");
    }
  };
  for (const Json* step : steps_of(config, "processors")) {
    const std::string type = text_at(*step, "type");
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      set(TH_TOKEN_BEGIN, step->at("cls").at(1));
      set(TH_TOKEN_END, step->at("sep").at(1));
    } else if (type == "TemplateProcessing") {
      const char* side = TH_TOKEN_BEGIN;
      for (const Json& part : list_at(*step, "single")) {
        if (part.contains("Sequence")) {
          side = TH_TOKEN_END;
          continue;
        }
        const Json& token = step->at("special_tokens").at(text_at(part.at("SpecialToken"), "id"));
        for (const Json& id : list_at(token, "ids")) set(side, id);
      }
    } else if (type != "ByteLevel") {
      unimplemented("post_processor", type);
    }
  }
}

}  // namespace

Form read_tokenizer_json(const Files& files) {
  const Json config = object_in(files, kTokenizerFile);
  const Json& model = member(config, "model");
  if (!model.is_object()) throw th::InputError("it has no \"model\", as a tokenizer.json does");
  Form form{std::make_unique<Vocabulary>(member(model, "vocab"))};

  Normalizer normalize = make_normalizer(member(config, "normalizer"));
  AddedTokens as_written;
  AddedTokens as_normalized;
  for (const Json& entry : list_at(config, "added_tokens")) {
    const std::string content = text_at(entry, "content");
    const bool is_special = setting(entry, "special", false);
    const int32_t id = form.vocabulary->add(content, member(entry, "id"), is_special);
    if (setting(entry, "normalized", !is_special)) {
      as_normalized.add(normalize ? normalize(content, false) : content, id, entry);
    } else {
      as_written.add(content, id, entry);
    }
  }

  Stage chain =
      make_pre_tokenizer(member(config, "pre_tokenizer"), make_model(model, *form.vocabulary));
  chain = with_added_tokens(std::move(as_normalized), std::move(chain));
  chain = normalized(std::move(normalize), std::move(chain));
  chain = with_added_tokens(std::move(as_written), std::move(chain));
  form.encode = [chain = std::move(chain)](std::string_view text, uint32_t flags) {
    th::Tokens ids;
    ids.reserve(text.size() / 3);
    chain({text, true, (flags & TH_TEXT_CONTINUES) != 0}, ids);
    return ids;
  };
  form.decode = make_decoder(member(config, "decoder"));
  read_frame(member(config, "post_processor"), form);
  if (const auto unknown = unknown_token(model, *form.vocabulary)) {
    form.specials[TH_TOKEN_UNKNOWN] = *unknown;
  }
  return form;
}

}  // namespace huggingface
