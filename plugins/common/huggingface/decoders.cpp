#include "common/huggingface/decoders.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "common/huggingface/byte_level.hpp"
#include "common/huggingface/pre_tokenizers.hpp"
#include "common/huggingface/regex.hpp"

namespace huggingface {
namespace {

using Tokens = std::vector<std::string>;
using Step = std::function<void(Tokens& tokens, bool continues)>;

// Calls `rewrite(token, starts_text)` on each token. `starts_text` is true for the first token of a
// whole text.
template <class Rewrite>
Step by_token(Rewrite rewrite) {
  return [rewrite = std::move(rewrite)](Tokens& tokens, bool continues) {
    for (std::string& token : tokens) rewrite(token, !continues && &token == tokens.data());
  };
}

void fuse(Tokens& tokens, bool /*continues*/) {
  std::string text;
  for (const std::string& token : tokens) text += token;
  tokens = {std::move(text)};
}

void spell_byte(std::string& token, bool /*opens*/) {
  unsigned char byte = 0;
  if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
      std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5]) {
    token = static_cast<char>(byte);
  }
}

Step word_piece(const Json& step) {
  return by_token([prefix = setting<std::string>(step, "prefix", "##"),
                   cleans = setting(step, "cleanup", true)](std::string& token, bool starts_text) {
    if (!starts_text) token = token.starts_with(prefix) ? token.substr(prefix.size()) : ' ' + token;
    if (!cleans) return;
    for (const char* closing : {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"}) {
      boost::replace_all(token, closing, closing + 1);
    }
  });
}

Step strip(const Json& step) {
  return [content = text_at(step, "content"), start = setting<size_t>(step, "start", 0),
          stop = setting<size_t>(step, "stop", 0)](Tokens& tokens, bool continues) {
    if (content.empty()) return;
    for (std::string& token : tokens) {
      const bool keeps_start = continues && &token == tokens.data();
      for (size_t i = 0; !keeps_start && i < start && token.starts_with(content); ++i) {
        token.erase(0, content.size());
      }
      for (size_t i = 0; i < stop && token.ends_with(content); ++i) {
        token.resize(token.size() - content.size());
      }
    }
  };
}

Step replace(const Json& step) {
  return by_token([pattern = pattern_of(step), content = text_at(step, "content")](
                      std::string& token, bool /*opens*/) {
    // An earlier step may have left stray bytes, which a pattern cannot be run on.
    std::string replaced;
    std::string_view rest = token;
    while (const auto stray = unicode::first_invalid_byte(rest)) {
      replaced += pattern.replace(rest.substr(0, *stray), content) + rest[*stray];
      rest.remove_prefix(*stray + 1);
    }
    token = replaced + pattern.replace(rest, content);
  });
}

Step make_step(const Json& step) {
  const std::string type = text_at(step, "type");
  if (type == "ByteLevel") {
    return [](Tokens& tokens, bool continues) {
      for (std::string& token : tokens) token = from_byte_level(token).value_or(token);
      fuse(tokens, continues);
    };
  }
  if (type == "Metaspace") {
    return by_token(
        [space = text_at(step, "replacement"), was_prepended = prepend_scheme(step) != "never"](
            std::string& token, bool starts_text) {
          boost::replace_all(token, space, starts_text && was_prepended ? "" : " ");
        });
  }
  if (type == "BPEDecoder") {
    return [suffix = text_at(step, "suffix")](Tokens& tokens, bool /*continues*/) {
      for (std::string& token : tokens) {
        boost::replace_all(token, suffix, &token == &tokens.back() ? "" : " ");
      }
    };
  }
  if (type == "WordPiece") return word_piece(step);
  if (type == "ByteFallback") return by_token(spell_byte);
  if (type == "Fuse") return fuse;
  if (type == "Strip") return strip(step);
  if (type == "Replace") return replace(step);
  unimplemented("decoder", type);
}

}  // namespace

Decoder make_decoder(const Json& config) {
  std::vector<Step> steps;
  for (const Json* step : steps_of(config, "decoders")) steps.push_back(make_step(*step));
  if (config.is_null()) {
    steps.push_back(by_token([](std::string& token, bool starts_text) {
      if (!starts_text) token.insert(0, 1, ' ');
    }));
  }
  return [steps = std::move(steps)](Tokens tokens, bool continues) {
    for (const Step& step : steps) step(tokens, continues);
    fuse(tokens, continues);
    return std::move(tokens.front());
  };
}

}  // namespace huggingface
