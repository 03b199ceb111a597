// The tokenizer of a Hugging Face model: its tokenizer.json, or Marian's files.
#include <fmt/format.h>

#include "tokenizers/huggingface/folder.hpp"
#include "tokenizers/huggingface/tokenizer.hpp"

namespace huggingface {
namespace {

class HuggingFace {
 public:
  explicit HuggingFace(const th::Host& host) : file_(host.find<std::string>("file")) {}

  void build(const th::RecordSource& /*training_data*/) {
    if (!file_) throw th::OptionError("file", "must name a tokenizer.json, or a model's folder");
    try {
      tokenizer_.emplace(files_ = read_files(*file_));
    } catch (const th::InputError& error) {
      throw th::OptionError("file", fmt::format("cannot use {}: {}", *file_, error.what()));
    }
  }

  std::string save() const { return pack(files_); }

  void load(std::string_view state) {
    try {
      tokenizer_.emplace(files_ = unpack(state));
    } catch (const th::InputError& error) {
      throw th::InputError(fmt::format("cannot use the saved tokenizer: {}", error.what()));
    }
  }

  int32_t size() const { return ready().vocabulary().size(); }

  th::Tokens encode(std::string_view text, uint32_t flags) const {
    return ready().encode(text, flags);
  }

  std::string decode(th::TokenSpan ids, uint32_t flags) const { return ready().decode(ids, flags); }

  std::string spell(int32_t id) const {
    const std::string& spelling = ready().vocabulary().spell(id);
    return spelling.empty() ? fmt::format("<unused {}>", id) : spelling;
  }

  std::optional<int32_t> find_special(std::string_view name) const {
    return ready().find_special(name);
  }

  // A file that needs no change goes back byte for byte.
  void write(const Folder& folder) const {
    Files files = files_;
    files.erase(kModelFile);
    const bool is_same_family =
        member(object_in(files_, kModelFile), "model_type") == std::string(folder.model_type());
    if (!is_same_family) files.erase(kGenerationFile);
    const auto change = [&](const char* name, const auto& edit) {
      const Json original = object_in(files, name);
      Json changed = original;
      edit(changed);
      if (changed != original) files[name] = changed.dump(2);
    };
    const Specials added = folder.added_after(size());
    if (!added.empty() && is_marian()) {
      change(kVocabularyFile, [&](Json& ids) {
        for (const auto& [id, token] : added) ids[token] = id;
      });
    } else if (!added.empty()) {
      change(kTokenizerFile, [&](Json& pipeline) { add_to_pipeline(added, pipeline); });
    }
    change(kSettingsFile, [&](Json& settings) {
      if (!is_same_family) name_class(settings);
      // Marian's files have no other place to say that a token is special.
      if (!added.empty() && is_marian()) settings.emplace("added_tokens_decoder", Json::object());
      add_to_settings(added, settings);
    });
    for (const auto& [name, content] : files) folder.write(name.c_str(), content);
  }

 private:
  const Tokenizer& ready() const {
    if (!tokenizer_) throw std::logic_error("it was neither built nor loaded");
    return *tokenizer_;
  }

  bool is_marian() const { return files_.contains(kSourceFile); }

  // Unless the settings name a class, transformers takes it, and the special tokens, from the
  // model's family. That is right only for the family that the files came with.
  void name_class(Json& settings) const {
    if (!member(settings, "tokenizer_class").is_null()) return;
    settings["tokenizer_class"] = is_marian() ? "MarianTokenizer" : kPlainClass;
    for (const auto& [key, name] : {std::pair{"bos_token", TH_TOKEN_BEGIN},
                                    {"eos_token", TH_TOKEN_END},
                                    {"unk_token", TH_TOKEN_UNKNOWN},
                                    {"mask_token", TH_TOKEN_MASK},
                                    {"pad_token", "<pad>"},
                                    {"pad_token", "[PAD]"}}) {
      if (const auto id = find_special(name)) settings.emplace(key, spell(*id));
    }
  }

  std::optional<std::string> file_;
  Files files_;
  std::optional<Tokenizer> tokenizer_;
};

}  // namespace
}  // namespace huggingface

TH_EXPORT(huggingface::exporting<huggingface::HuggingFace>({
    .name = "huggingface",
    .summary = "A Hugging Face model's tokenizer: BPE, WordPiece, Unigram, or Marian's files",
    .options = {th::option("file", TH_OPTION_PATH, nullptr,
                           "A tokenizer.json, or the folder of a model")},
}))
