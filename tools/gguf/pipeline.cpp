#include "tools/gguf/pipeline.hpp"

#include "common/huggingface/models.hpp"
#include "host/support/error.hpp"

namespace gguf {
namespace {

using huggingface::member;
using huggingface::setting;
using huggingface::steps_of;

constexpr const char* kSpace = "▁";

[[noreturn]] void refuse_part(std::string_view part, const Json& value) {
  trainhost::refuse("llama.cpp has no tokenizer with this one's {}: {}", part, value.dump());
}

std::vector<const Json*> normalizers_of(const Json& pipeline) {
  return steps_of(member(pipeline, "normalizer"), "normalizers");
}

std::vector<const Json*> pre_tokenizers_of(const Json& pipeline) {
  return steps_of(member(pipeline, "pre_tokenizer"), "pretokenizers");
}

// The patterns that cut a text, in order. A step that is none stands for itself, and so matches no
// known list.
std::vector<std::string> patterns_of(const Json& pipeline) {
  std::vector<std::string> patterns;
  for (const Json* step : pre_tokenizers_of(pipeline)) {
    const Json& type = step->at("type");
    const Json& regex = member(member(*step, "pattern"), "Regex");
    // These two behaviours agree for a pattern that leaves nothing between its matches.
    const bool isolates =
        member(*step, "behavior") == (member(*step, "invert") == true ? "Removed" : "Isolated");
    if (type == "ByteLevel" && !setting(*step, "add_prefix_space", true)) {
      if (setting(*step, "use_regex", true)) patterns.emplace_back("gpt2");
    } else if (type == "Digits" && member(*step, "individual_digits") == true) {
      patterns.emplace_back("digits");
    } else {
      patterns.push_back(type == "Split" && regex.is_string() && isolates ? regex.get<std::string>()
                                                                          : step->dump());
    }
  }
  return patterns;
}

struct PreTokenizer {
  const char* name;
  std::vector<std::string> patterns;
  // Whether a word that is in the vocabulary becomes that token, whatever the merges say.
  bool ignores_merges = false;
};

std::vector<PreTokenizer> known_pre_tokenizers() {
  const std::string contractions = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const auto by_words = [&](const char* digits) {
    return fmt::format(R"({}|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*{})",
                       contractions, digits, spaces);
  };
  const auto by_case = [&](const std::string& ending, const char* digits) {
    return fmt::format(R"({0}{1}*{2}+{3}|{0}{1}+{2}*{3}|{4}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{5})",
                       R"([^\r\n\p{L}\p{N}]?)", R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])",
                       R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])", ending, digits, spaces);
  };
  return {{"gpt-2", {"gpt2"}},
          {"smollm", {"digits", "gpt2"}},
          {"llama-bpe", {by_words(R"(\p{N}{1,3})")}, true},
          {"dbrx", {by_words(R"(\p{N}{1,3})")}},
          {"qwen2", {by_words(R"(\p{N})")}},
          {"tekken", {by_case("", R"(\p{N})")}, true},
          {"gpt-4o", {by_case(contractions + "?", R"(\p{N}{1,3})")}}};
}

}  // namespace

bool is_byte_level(const Json& pipeline) {
  const Json& model = pipeline.at("model");
  const std::string type = huggingface::model_type(model);
  if (type != "BPE") refuse_part("model", type);
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!setting<std::string>(model, key, "").empty()) refuse_part(key, model[key]);
  }
  const auto maps_bytes = [](const Json* step) { return step->at("type") == "ByteLevel"; };
  if (std::ranges::any_of(pre_tokenizers_of(pipeline), maps_bytes)) return true;
  if (!setting(model, "byte_fallback", false)) refuse_part("byte_fallback", false);
  return false;
}

std::string pre_tokenizer_name(const Json& pipeline) {
  // llama.cpp leaves NFC out for every model that has it. Most text is in that form already.
  for (const Json* step : normalizers_of(pipeline)) {
    if (step->at("type") != "NFC") refuse_part("normalizer", *step);
  }
  const Json& model = pipeline.at("model");
  // Without merges, it makes no difference where a text is cut.
  const std::vector<std::string> patterns = patterns_of(pipeline);
  if (patterns.empty() && member(model, "merges").empty()) return "gpt-2";
  const char* name = nullptr;
  for (const PreTokenizer& known : known_pre_tokenizers()) {
    const bool is_exact = known.ignores_merges == setting(model, "ignore_merges", false);
    if (known.patterns == patterns && (name == nullptr || is_exact)) name = known.name;
  }
  if (name == nullptr) refuse_part("pre_tokenizer", pipeline.at("pre_tokenizer"));
  return name;
}

bool adds_space(const Json& pipeline) {
  bool is_added = false;
  bool is_replaced = false;
  for (const Json* step : normalizers_of(pipeline)) {
    if (const Json& added = member(*step, "prepend");
        added == kSpace || (added == " " && !is_replaced)) {
      is_added = true;
    } else if (const Json& pattern = member(*step, "pattern"); pattern.is_object() &&
                                                               pattern.front() == " " &&
                                                               member(*step, "content") == kSpace) {
      is_replaced = true;
    } else {
      refuse_part("normalizer", *step);
    }
  }
  for (const Json* step : pre_tokenizers_of(pipeline)) {
    if (step->at("type") == "Metaspace" && member(*step, "replacement") == kSpace &&
        !setting(*step, "split", true)) {
      is_replaced = true;
      is_added |= member(*step, "prepend_scheme") != "never";
    } else if (!is_replaced || member(member(*step, "pattern"), "String") != " ") {
      // Gemma's splits at spaces, of which its normalizer has left none.
      refuse_part("pre_tokenizer", *step);
    }
  }
  if (!is_replaced) refuse_part("normalizer", member(pipeline, "normalizer"));
  return is_added;
}

}  // namespace gguf
