#include "common/huggingface/pre_tokenizers.hpp"

#include <fmt/format.h>

#include <ranges>

#include "common/huggingface/byte_level.hpp"
#include "common/huggingface/regex.hpp"
#include "common/huggingface/word_cache.hpp"

namespace huggingface {
namespace {

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
// These two go inside a character class, [...].
constexpr std::string_view kPunctuation = R"(\p{P}$+<=>^`|~)";
constexpr std::string_view kWordLetters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

// What becomes of the matches.
enum class Behavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

Behavior behavior_of(const Json& step) {
  const auto name = setting<std::string>(step, "behavior", "Isolated");
  if (name == "Removed") return Behavior::kRemoved;
  if (name == "Isolated") return Behavior::kIsolated;
  if (name == "MergedWithPrevious") return Behavior::kMergedWithPrevious;
  if (name == "MergedWithNext") return Behavior::kMergedWithNext;
  if (name == "Contiguous") return Behavior::kContiguous;
  unimplemented("behavior", name);
}

bool joins(Behavior behavior, bool left_matches, bool right_matches) {
  return (behavior == Behavior::kMergedWithPrevious && !left_matches && right_matches) ||
         (behavior == Behavior::kMergedWithNext && left_matches && !right_matches) ||
         (behavior == Behavior::kContiguous && left_matches == right_matches);
}

Stage split(Regex pattern, Behavior behavior, bool invert, Stage next) {
  return [=, pattern = std::move(pattern), next = std::move(next)](Piece piece, th::Tokens& ids) {
    std::string_view word = piece.text.substr(0, 0);
    bool matches = false;
    const auto pass_on = [&] {
      if (word.empty() || (matches && behavior == Behavior::kRemoved)) return;
      next({word, piece.is_first && word.data() == piece.text.data(), piece.continues}, ids);
    };
    pattern.for_each_part(piece.text, [&](std::string_view part, bool is_match) {
      if (joins(behavior, matches, is_match != invert)) {
        word = {word.data(), word.size() + part.size()};
      } else {
        pass_on();
        word = part;
      }
      matches = is_match != invert;
    });
    pass_on();
  };
}

Stage matches_of(std::string_view pattern, Stage next) {
  return split(Regex(pattern), Behavior::kRemoved, true, std::move(next));
}

// Replaces spaces with `space`, and prepends one to the pieces that `scheme` selects.
Stage with_spaces(std::string space, std::string_view scheme, Stage next) {
  return [space = std::move(space), prepends_to_first = scheme != "never",
          prepends_to_others = scheme == "always",
          next = std::move(next)](Piece piece, th::Tokens& ids) {
    const bool prepends =
        piece.is_first ? prepends_to_first && !piece.continues : prepends_to_others;
    const bool has_space = piece.text.starts_with(' ') || piece.text.starts_with(space);
    std::string text = prepends && !has_space ? space : "";
    for (const char& letter : piece.text) {
      text += letter == ' ' ? space : std::string_view(&letter, 1);
    }
    piece.text = text;
    next(piece, ids);
  };
}

Stage map_bytes(Stage next) {
  return [next = std::move(next)](Piece piece, th::Tokens& ids) {
    const std::string letters = to_byte_level(piece.text);
    piece.text = letters;
    next(piece, ids);
  };
}

// Caches the ids of `next`, which must depend only on the piece's text.
Stage cached(Stage next) {
  return [cache = WordCache(), next = std::move(next)](Piece piece, th::Tokens& ids) {
    cache.append(piece.text, ids, [&] { next(piece, ids); });
  };
}

// For ByteLevel, this leaves out the mapping of bytes, which make_pre_tokenizer adds.
Stage make_step(const Json& step, Stage next) {
  const std::string type = text_at(step, "type");
  if (type == "ByteLevel") {
    if (setting(step, "use_regex", true)) {
      next = split(Regex(kGpt2Words), Behavior::kIsolated, false, std::move(next));
    }
    if (!setting(step, "add_prefix_space", true)) return next;
    return with_spaces(" ", "always", std::move(next));
  }
  if (type == "Metaspace") {
    const std::string space = text_at(step, "replacement");
    if (space.empty()) throw th::InputError("Metaspace's replacement is empty");
    if (setting(step, "split", true)) {
      next = split(Regex::literal(space), Behavior::kMergedWithNext, false, std::move(next));
    }
    return with_spaces(space, prepend_scheme(step), std::move(next));
  }
  if (type == "Split") {
    return split(pattern_of(step), behavior_of(step), setting(step, "invert", false),
                 std::move(next));
  }
  if (type == "Punctuation") {
    return split(Regex(fmt::format("[{}]", kPunctuation)), behavior_of(step), false,
                 std::move(next));
  }
  if (type == "Digits") {
    return split(Regex(setting(step, "individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)"),
                 Behavior::kIsolated, false, std::move(next));
  }
  if (type == "CharDelimiterSplit") {
    return split(Regex::literal(text_at(step, "delimiter")), Behavior::kRemoved, false,
                 std::move(next));
  }
  if (type == "BertPreTokenizer") {
    return matches_of(fmt::format(R"([^\s{0}]+|[{0}])", kPunctuation), std::move(next));
  }
  if (type == "Whitespace") {
    return matches_of(fmt::format(R"([{0}]+|[^{0}\s]+)", kWordLetters), std::move(next));
  }
  if (type == "WhitespaceSplit") return matches_of(R"(\S+)", std::move(next));
  unimplemented("pre_tokenizer", type);
}

}  // namespace

std::string prepend_scheme(const Json& step) {
  if (!setting(step, "add_prefix_space", true)) return "never";
  auto scheme = setting<std::string>(step, "prepend_scheme", "always");
  if (scheme != "always" && scheme != "first" && scheme != "never") {
    unimplemented("prepend_scheme", scheme);
  }
  return scheme;
}

Stage make_pre_tokenizer(const Json& config, Model model) {
  Stage chain = [model = std::move(model)](Piece piece, th::Tokens& ids) {
    model(piece.text, ids);
  };
  const std::vector<const Json*> steps = steps_of(config, "pretokenizers");
  for (const Json* step : std::views::reverse(steps)) {
    if (member(*step, "type") == "ByteLevel") chain = map_bytes(std::move(chain));
    // The cache comes before the last mapping of bytes, so that a cached word skips that too.
    if (step == steps.back()) chain = cached(std::move(chain));
    chain = make_step(*step, std::move(chain));
  }
  return chain;
}

}  // namespace huggingface
