// The tokenizer of a Hugging Face model: its tokenizer.json, or Marian's files.
#include <fmt/format.h>

#include "common/huggingface/export.hpp"
#include "common/huggingface/settings.hpp"

namespace huggingface {
namespace {

class HuggingFace {
 public:
  explicit HuggingFace(const th::Host& host)
      : host_(host),
        file_(host.find<std::string>("file")),
        special_tokens_(host.find<std::string>("special_tokens")) {}

  void build(const th::RecordSource& /*training_data*/) {
    if (!file_) throw th::OptionError("file", "must name a tokenizer.json, or a model's folder");
    try {
      open([&] { return read_files(*file_); });
    } catch (const th::InputError& error) {
      throw th::OptionError("file", fmt::format("cannot use {}: {}", *file_, error.what()));
    }
  }

  std::string save() const { return pack(files_); }

  void load(std::string_view state) {
    try {
      open([&] { return unpack(state); });
    } catch (const th::InputError& error) {
      throw th::InputError(fmt::format("cannot use the saved tokenizer: {}", error.what()));
    }
  }

  int32_t size() const { return ready().vocabulary().size(); }

  void check(std::string_view text) const {
    const std::optional<int32_t> id = is_ambiguous_ ? ready().find_special_in(text) : std::nullopt;
    if (!id) return;
    throw th::InputError(fmt::format(
        R"(the text spells the special token '{}'. Set tokenizer.special_tokens to "parse" if it )"
        R"(means that token, or to "text" if it is plain text.)",
        spell(*id)));
  }

  th::Tokens encode(std::string_view text, uint32_t flags) const {
    return ready().encode(text, flags);
  }

  th::Tokens encode_markup(std::string_view text, std::span<const uint8_t> is_markup,
                           uint32_t flags) const {
    return ready().encode_markup(text, is_markup, flags);
  }

  std::string decode(th::TokenSpan ids, uint32_t flags) const { return ready().decode(ids, flags); }

  std::string spell(int32_t id) const {
    const std::string& spelling = ready().vocabulary().spell(id);
    return spelling.empty() ? fmt::format("<unused {}>", id) : spelling;
  }

  std::optional<int32_t> find_special(std::string_view name) const {
    return ready().find_special(name);
  }

  InputTemplate input_template(int32_t texts) const { return ready().input_template(texts); }

  std::string source_file(const std::string& name) const {
    const bool sets_generation = name == kModelFile || name == kGenerationFile;
    return files_.contains(name) && (follows_settings(files_) || !sets_generation) ? files_.at(name)
                                                                                   : "";
  }

  void write(const ExportFolder& folder) const {
    Json changes = Json::object();
    const Json settings = settings_in(files_);
    if (special_tokens_ && !folder.is_for_encoder()) {
      changes["split_special_tokens"] = special_tokens_ == "text";
    }
    if (special_tokens_ == "text" &&
        (settings.contains("chat_template") || files_.contains(kChatTemplateFile))) {
      host_.note(
          "special tokens' spellings stay text in the export too. To use its chat template, load "
          "the tokenizer with split_special_tokens=False.");
    }
    // It would remove spaces from the generated text.
    if (!folder.is_for_encoder()) changes["clean_up_tokenization_spaces"] = false;
    export_files(files_, ready(), changes, folder);
  }

 private:
  template <class Read>
  void open(const Read& read) {
    try {
      files_ = read();
      tokenizer_.emplace(files_, special_tokens_ == "parse");
      is_ambiguous_ =
          !special_tokens_ && !setting(settings_in(files_), "split_special_tokens", false);
    } catch (const Json::exception& error) {
      const std::string_view cause = error.what();
      throw th::InputError("a value is malformed:" +
                           std::string(cause.substr(cause.find(']') + 1)));
    }
  }

  const Tokenizer& ready() const {
    if (!tokenizer_) throw std::logic_error("it was neither built nor loaded");
    return *tokenizer_;
  }

  th::Host host_;
  std::optional<std::string> file_;
  std::optional<std::string> special_tokens_;
  bool is_ambiguous_ = false;
  Files files_;
  std::optional<Tokenizer> tokenizer_;
};

}  // namespace
}  // namespace huggingface

TH_EXPORT(huggingface::exportable_tokenizer<huggingface::HuggingFace>({
    .name = "huggingface",
    .summary = "A Hugging Face model's tokenizer: BPE, WordPiece, Unigram, or Marian's files",
    .options = {th::option("file", TH_OPTION_PATH, nullptr,
                           "A tokenizer.json, or the folder of a model"),
                th::option("special_tokens", TH_OPTION_STRING, nullptr,
                           "What a special token's spelling in data or a prompt is: that token, or "
                           "plain text. Unset, it is refused",
                           "parse|text")},
}))
