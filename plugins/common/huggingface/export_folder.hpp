// The C++ wrapper of TH_HUGGINGFACE_TOKENIZER, with which a tokenizer is exported to a Hugging Face
// folder. Make the plugin with `exportable_tokenizer`, and give its class these methods:
//
//   void write(const huggingface::ExportFolder& folder) const;
//   std::string source_file(const std::string& name) const;   // optional
#pragma once

#include <trainhost/huggingface.h>

#include <trainhost/tokenizer.hpp>

#include "common/huggingface/files.hpp"
#include "common/huggingface/post_processor.hpp"

namespace huggingface {

// Special tokens by id.
using Specials = std::map<int32_t, std::string>;

class ExportFolder {
 public:
  explicit ExportFolder(const th_tokenizer_folder& folder) : folder_(th::current(folder)) {}

  std::string_view model_type() const { return folder_.model_type; }
  // The special tokens that the host appended to a tokenizer of this size.
  Specials added_after(int32_t size) const;
  // What the tasks put around a text that the model reads.
  PostProcessor post_processor() const;
  // For an encoder, special tokens in the text are parsed, so that its users can write the mask
  // token.
  bool is_for_encoder() const { return model_type().find("bert") != std::string_view::npos; }
  // AutoTokenizer runs Qwen2Tokenizer for a Qwen2 model, whatever the files say. So this refuses
  // any other class for one.
  void check_class(std::string_view name) const;

  void write(const char* name, std::string_view content) const;
  void write_json(const char* name, const Json& content) const { write(name, content.dump(2)); }

  // Writes a tokenizer.json with its settings. `pipeline` has all but the added tokens and the
  // post-processor. `end` is the spelling of the end token.
  void write_pipeline(Json pipeline, const Specials& specials, const std::string& end) const;
  // Writes the tokenizer_config.json of a tokenizer whose special tokens' spellings stay text.
  void write_settings(Json settings, const Specials& specials, const std::string& end) const;

 private:
  th_tokenizer_folder folder_;
};

// Adds special tokens to a tokenizer.json, and to a tokenizer_config.json.
void add_to_pipeline(const Specials& specials, Json& pipeline);
void add_to_settings(const Specials& specials, Json& settings);

template <class Class>
th_huggingface_tokenizer table_of() {
  auto table = th::sized<th_huggingface_tokenizer>();
  table.write = [](void* instance, const th_tokenizer_folder* folder) {
    return th::guard([&] { static_cast<const Class*>(instance)->write(ExportFolder(*folder)); });
  };
  if constexpr (requires { &Class::source_file; }) {
    table.source_file = [](void* instance, const char* name, const th_sink* content) {
      return th::guard(
          [&] { th::write(content, static_cast<const Class*>(instance)->source_file(name)); });
    };
  }
  return table;
}

// Like th::tokenizer, but the plugin also offers TH_HUGGINGFACE_TOKENIZER.
template <class Class>
th_plugin exportable_tokenizer(th::About about) {
  th_plugin plugin = th::tokenizer<Class>(std::move(about));
  plugin.extension = [](const char* id) -> const void* {
    static const th_huggingface_tokenizer table = table_of<Class>();
    return std::string_view(id) == TH_HUGGINGFACE_TOKENIZER ? &table : nullptr;
  };
  return plugin;
}

}  // namespace huggingface
