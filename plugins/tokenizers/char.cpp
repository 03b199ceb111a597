// One token for each code point of the training data, and <unk> for all others.
#include <trainhost/limits.hpp>
#include <unordered_map>

#include "common/huggingface/export_folder.hpp"
#include "common/option_file.hpp"
#include "common/unicode.hpp"

namespace {

class Char {
 public:
  explicit Char(const th::Host& host) : file_(host.find<std::string>("file")) {}

  void build(const th::RecordSource& training_data) {
    if (file_) {
      load(tokenizers::read_option_file("file", *file_));
      return;
    }
    std::vector<bool> seen(0x110000);
    seen['\n'] = true;  // The host puts it between records, which may not contain it.
    training_data.for_each_text([&](std::string_view text) {
      unicode::for_each_character(text, [&](const unicode::Character& character) {
        if (character.valid) seen[character.code] = true;
      });
    });
    for (char32_t code = 0; code < seen.size(); ++code) {
      if (seen[code]) add(code);
    }
  }

  std::string save() const { return nlohmann::json(characters_).dump() + '\n'; }

  void load(std::string_view state) {
    const auto saved = th::parse_json<nlohmann::json>(state);
    const auto add_entry = [&](const nlohmann::json& entry) {
      const auto codes = unicode::code_points(entry.is_string() ? entry.get<std::string>() : "");
      return codes.size() == 1 && add(codes[0]);
    };
    if (!saved.is_array() || saved.empty() || !std::ranges::all_of(saved, add_entry)) {
      throw th::OptionError("file", file_.value_or("the saved tokenizer") +
                                        R"( must be a JSON array of different characters, )"
                                        R"(such as ["\n", " ", "a"])");
    }
  }

  int32_t size() const { return unknown() + 1; }

  th::Tokens encode(std::string_view text, uint32_t /*flags*/) const {
    th::Tokens ids;
    ids.reserve(text.size());
    unicode::for_each_character(text, [&](const unicode::Character& character) {
      const auto found = ids_.find(character.code);
      ids.push_back(character.valid && found != ids_.end() ? found->second : unknown());
    });
    return ids;
  }

  std::string decode(th::TokenSpan ids, uint32_t /*flags*/) const {
    std::string text;
    for (const int32_t id : ids) text += id == unknown() ? "\uFFFD" : characters_.at(id);
    return text;
  }

  std::string spell(int32_t id) const {
    return id == unknown() ? TH_TOKEN_UNKNOWN : characters_.at(id);
  }

  std::optional<int32_t> find_special(std::string_view name) const {
    return name == TH_TOKEN_UNKNOWN ? std::optional(unknown()) : std::nullopt;
  }

  // Exports the tokenizer as BPE with no merges.
  void write(const huggingface::ExportFolder& folder) const {
    nlohmann::json model{
        {"type", "BPE"}, {"unk_token", TH_TOKEN_UNKNOWN}, {"merges", nlohmann::json::array()}};
    for (int32_t id = 0; id < size(); ++id) model["vocab"][spell(id)] = id;
    huggingface::Specials specials = folder.added_after(size());
    specials[unknown()] = TH_TOKEN_UNKNOWN;
    folder.write_pipeline({{"model", model}, {"decoder", {{"type", "Fuse"}}}}, specials,
                          TH_TOKEN_END);
  }

 private:
  int32_t unknown() const { return static_cast<int32_t>(characters_.size()); }

  // False if the character is there already.
  bool add(char32_t code) {
    if (!ids_.emplace(code, characters_.size()).second) return false;
    unicode::append(characters_.emplace_back(), code);
    return true;
  }

  std::optional<std::string> file_;
  std::vector<std::string> characters_;
  std::unordered_map<char32_t, int32_t> ids_;
};

}  // namespace

TH_EXPORT(huggingface::exportable_tokenizer<Char>({
    .name = "char",
    .summary = "One token for each character of the training data",
    .options = {th::option("file", TH_OPTION_PATH, nullptr,
                           "A saved tokenizer to load: a JSON array of characters, in id order")},
}))
