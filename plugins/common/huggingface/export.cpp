#include "common/huggingface/export.hpp"

#include <trainhost/languages.h>

#include "common/huggingface/auto_tokenizer.hpp"
#include "common/huggingface/classes.hpp"
#include "common/huggingface/languages.hpp"
#include "common/huggingface/settings.hpp"

namespace huggingface {
namespace {

template <class Edit>
void edit_file(Files& files, const char* name, const Edit& edit) {
  const Json original = object_in(files, name);
  Json edited = original;
  edit(edited);
  if (edited != original) files[name] = edited.dump(2);
}

// Writes the special tokens into the settings, for a class that has no defaults for them.
void name_specials(const Tokenizer& tokenizer, Json& settings) {
  for (const auto& [key, name] : {std::pair{"bos_token", TH_TOKEN_BEGIN},
                                  {"eos_token", TH_TOKEN_END},
                                  {"unk_token", TH_TOKEN_UNKNOWN},
                                  {"mask_token", TH_TOKEN_MASK},
                                  {"pad_token", "<pad>"},
                                  {"pad_token", "[PAD]"}}) {
    const std::optional<int32_t> id = tokenizer.find_special(name);
    if (id) settings.emplace(key, tokenizer.vocabulary().spell(*id));
  }
}

// M2M100's and NLLB's tokenizers start a text with the token of their `src_lang`.
void set_source_language(const Tokenizer& tokenizer, const ExportFolder& folder, Files& files) {
  const th::Tokens prefix = folder.post_processor().prefix;
  if (prefix.size() != 1 || !tokenizer.find_special(TH_TOKEN_DEFAULT_LANGUAGE)) return;
  edit_file(files, kSettingsFile, [&](Json& settings) {
    settings["src_lang"] = language_code_in(tokenizer.vocabulary().spell(prefix[0]));
  });
}

// New tokens would take the ids of the languages' tokens, unless those are listed with them.
void export_m2m100(Specials added, const Vocabulary& vocabulary, Files& files) {
  edit_file(files, kSettingsFile, [&](Json& settings) {
    settings.emplace("tokenizer_class", "M2M100Tokenizer");
    if (added.empty()) return;
    for (int32_t id = 0; id < vocabulary.size(); ++id) {
      if (vocabulary.is_special(id)) added[id] = vocabulary.spell(id);
    }
    settings.emplace("added_tokens_decoder", Json::object());
    add_to_settings(added, settings);
  });
}

void export_marian(const Specials& added, Files& files) {
  edit_file(files, kVocabularyFile, [&](Json& ids) {
    for (const auto& [id, token] : added) ids[token] = id;
  });
  edit_file(files, kSettingsFile, [&](Json& settings) {
    settings.emplace("tokenizer_class", "MarianTokenizer");
    // Marian's files have no other place to say that a token is special.
    if (!added.empty()) settings.emplace("added_tokens_decoder", Json::object());
    add_to_settings(added, settings);
  });
}

// Changes as little as it takes for AutoTokenizer to run the pipeline that was trained with.
void export_pipeline(ResolvedTokenizer trained, const Tokenizer& tokenizer,
                     const ExportFolder& folder, Files& files) {
  const Specials added = folder.added_after(tokenizer.vocabulary().size());
  add_to_pipeline(added, trained.pipeline);
  set_post_processor(folder.post_processor(), trained.pipeline);
  if (resolve(files).pipeline == trained.pipeline) return;

  // The tokenizer.json becomes the only place that lists tokens.
  Json settings = settings_in(files);
  settings.erase("added_tokens_decoder");
  for (const char* name :
       {kSpecialsFile, kAddedTokensFile, kWordPiecesFile, kVocabularyFile, kMergesFile}) {
    files.erase(name);
  }
  files[kTokenizerFile] = trained.pipeline.dump(2);
  add_to_settings(added, settings);
  settings["tokenizer_class"] = trained.class_name;
  files[kSettingsFile] = settings.dump(2);
  if (trained.class_name != kPlainClass && resolve(files).pipeline == trained.pipeline) return;

  // The plain class lacks the defaults of the model's own, such as BERT's sep_token.
  if (const TokenizerClass* own = find_class(trained.class_name)) {
    for (const auto& [key, value] : own->defaults.items()) {
      if (key.ends_with("_token") && value.is_string()) settings.emplace(key, value);
    }
  }
  settings["tokenizer_class"] = kPlainClass;
  name_specials(tokenizer, settings);
  files[kSettingsFile] = settings.dump(2);
}

}  // namespace

void export_files(const Files& files, const Tokenizer& tokenizer, const Json& changes,
                  const ExportFolder& folder) {
  // The files as AutoTokenizer will find them in the new folder.
  Files exported = files;
  exported.erase(kFormat1Mark);
  exported[kModelFile] = Json{{"model_type", folder.model_type()}}.dump();
  set_source_language(tokenizer, folder, exported);
  if (is_m2m100(files)) {
    export_m2m100(folder.added_after(tokenizer.vocabulary().size()), tokenizer.vocabulary(),
                  exported);
  } else if (is_marian(files)) {
    export_marian(folder.added_after(tokenizer.vocabulary().size()), exported);
  } else {
    ResolvedTokenizer trained = resolve(files);
    folder.check_class(trained.class_name);
    // AutoTokenizer would go by the model's family, which may be another now, and which an
    // adapter's folder does not name.
    const std::string family_class = class_of_family(std::string(folder.model_type()));
    edit_file(exported, kSettingsFile, [&](Json& settings) {
      if (follows_settings(files) && !member(settings, "tokenizer_class").is_null()) return;
      settings["tokenizer_class"] = trained.class_name;
      if (!follows_settings(files) || trained.class_name != family_class) {
        name_specials(tokenizer, settings);
      }
    });
    export_pipeline(std::move(trained), tokenizer, folder, exported);
  }
  edit_file(exported, kSettingsFile, [&](Json& settings) {
    for (const auto& [key, value] : changes.items()) {
      if (setting(settings, key.c_str(), false) != value) settings[key] = value;
    }
  });
  for (const char* hosts : {kModelFile, kGenerationFile}) exported.erase(hosts);
  for (const auto& [name, content] : exported) folder.write(name.c_str(), content);
}

}  // namespace huggingface
