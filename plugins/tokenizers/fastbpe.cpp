// fastBPE's codes and vocabulary, with the ids that CodeGen and XLM give them.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <trainhost/limits.hpp>
#include <trainhost/tokenizer.hpp>

#include "common/text_file.hpp"
#include "common/unicode.hpp"
#include "tokenizers/merges.hpp"

namespace {

using tokenizers::kWordEnd;

constexpr int32_t kEnd = 1;
constexpr int32_t kUnknown = 3;
constexpr int32_t kMask = 5;
constexpr std::string_view kJoiner = "@@";

std::vector<std::string> reserved_tokens() {
  std::vector<std::string> tokens{"<s>", "</s>", "<pad>", "<unk>"};
  for (int i = 0; i < 10; ++i) tokens.push_back(fmt::format("<special{}>", i));
  for (const auto& [kind, count] : {std::pair{"CLASS", 100}, {"FUNC", 200}, {"VAR", 200}}) {
    for (int i = 0; i < count; ++i) tokens.push_back(fmt::format("{}_{}", kind, i));
  }
  return tokens;
}

class FastBpe {
 public:
  explicit FastBpe(const th::Host& host) : host_(host) {
    for (const std::string& token : reserved_tokens()) add(token);
    reserved_ = size();
  }

  void build(const th::RecordSource& /*training_data*/) {
    read_codes(host_.get<std::string>("codes"));
    read_vocabulary(host_.get<std::string>("vocab"));
  }

  std::string save() const {
    const std::vector<std::string> ordinary(tokens_.begin() + reserved_, tokens_.end());
    return nlohmann::json{{"codes", merges_.pairs()}, {"vocab", ordinary}}.dump() + '\n';
  }

  void load(std::string_view state) {
    const auto saved = th::parse_json<nlohmann::json>(state);
    for (const auto& pair : saved.at("codes")) merges_.add(pair.at(0), pair.at(1));
    for (const auto& token : saved.at("vocab")) add(token);
  }

  int32_t size() const { return static_cast<int32_t>(tokens_.size()); }

  th::Tokens encode(std::string_view text, uint32_t /*flags*/) const {
    th::Tokens ids;
    for (const std::string_view word : unicode::words(text)) {
      const std::vector<std::string> pieces = merges_.apply(word);
      for (const std::string& piece : pieces) encode_piece(piece, &piece == &pieces.back(), ids);
    }
    return ids;
  }

  std::string decode(th::TokenSpan ids, uint32_t flags) const {
    std::string text;
    bool after_word = (flags & TH_TEXT_CONTINUES) != 0;
    for (const int32_t id : ids) {
      const std::string& token = tokens_.at(id);
      if (after_word) text += ' ';
      after_word = token == kJoiner || !token.ends_with(kJoiner);
      text.append(token, 0, after_word ? token.size() : token.size() - kJoiner.size());
    }
    return text;
  }

  std::string spell(int32_t id) const { return tokens_.at(id); }

  std::optional<int32_t> find_special(std::string_view name) const {
    if (name == TH_TOKEN_END) return kEnd;
    if (name == TH_TOKEN_BEGIN && host_.get<bool>("begin_with_end")) return kEnd;
    if (name == TH_TOKEN_MASK) return kMask;
    const auto found = ids_.find(std::string(name));
    if (found == ids_.end() || found->second >= reserved_) return std::nullopt;
    return found->second;
  }

 private:
  // False if the token is there already.
  bool add(const std::string& token) {
    if (!ids_.emplace(token, size()).second) return false;
    tokens_.push_back(token);
    return true;
  }

  void read_codes(const std::string& path) {
    textio::LineReader lines = common::open_lines(path);
    while (const auto line = lines.next()) {
      const auto fields = unicode::words(*line, " ");
      if (fields.empty()) continue;
      if (fields.size() != 3 || !unicode::integer<int64_t>(fields[2])) {
        lines.fail("fastBPE codes are lines of `left right count`");
      }
      merges_.add(std::string(fields[0]), std::string(fields[1]));
    }
  }

  // CodeGen skips the same lines, and every later id depends on that.
  void read_vocabulary(const std::string& path) {
    const auto max_size = host_.find<int32_t>("max_vocab").value_or(INT32_MAX);
    const auto min_count = host_.get<int64_t>("min_count");
    size_t skipped = 0;
    textio::LineReader lines = common::open_lines(path);
    while (const auto line = lines.next()) {
      std::string spaced;
      unicode::for_each_character(*line, [&](const unicode::Character& character) {
        spaced += unicode::is_space(character.code) ? " " : character.bytes;
      });
      const auto fields = unicode::words(spaced);
      if (fields.size() != 2) {
        ++skipped;
        continue;
      }
      const auto count = unicode::integer<int64_t>(fields[1]);
      if (!count) lines.fail("a fastBPE vocabulary is lines of `token count`");
      if (size() >= max_size || *count < min_count) break;
      if (!add(std::string(fields[0]))) ++skipped;
    }
    if (size() == reserved_) {
      throw th::OptionError("vocab", path + " has no line of `token count` that can be used");
    }
    if (skipped > 0) {
      host_.note(fmt::format("{}: skipped {} lines that repeat a token or are not `token count`",
                             path, skipped));
    }
  }

  // As in fastBPE, a piece outside the vocabulary is taken apart again.
  void encode_piece(const std::string& piece, bool ends_word, th::Tokens& ids) const {
    const auto found = ids_.find(ends_word ? piece.substr(0, piece.size() - kWordEnd.size())
                                           : piece + std::string(kJoiner));
    if (found != ids_.end() && found->second >= reserved_) {
      ids.push_back(found->second);
    } else if (const auto* halves = merges_.halves(piece);
               halves != nullptr && (!ends_word || halves->second.size() > kWordEnd.size())) {
      encode_piece(halves->first, false, ids);
      encode_piece(halves->second, ends_word, ids);
    } else {
      ids.push_back(kUnknown);
    }
  }

  th::Host host_;
  tokenizers::Merges merges_;
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int32_t> ids_;
  int32_t reserved_ = 0;
};

}  // namespace

TH_EXPORT(th::tokenizer<FastBpe>({
    .name = "fastbpe",
    .summary = "Loads fastBPE codes and a vocabulary, with CodeGen's ids",
    .options =
        {
            th::option("codes", TH_OPTION_PATH, nullptr,
                       "The merges: lines of `left right count`, earliest first", nullptr,
                       TH_OPTION_REQUIRED),
            th::option("vocab", TH_OPTION_PATH, nullptr,
                       "The tokens: lines of `token count`, most frequent first", nullptr,
                       TH_OPTION_REQUIRED),
            th::option("max_vocab", TH_OPTION_INT, nullptr,
                       "Keep at most this many tokens, counting the 514 reserved ones",
                       "[515, 2e7]"),
            th::option("min_count", TH_OPTION_INT, "0", "Leave out tokens with a lower count",
                       "[0, 1e15]"),
            th::option("begin_with_end", TH_OPTION_BOOL, "false",
                       "Sequences also begin with </s>, as CodeGen's models expect"),
        },
}))
