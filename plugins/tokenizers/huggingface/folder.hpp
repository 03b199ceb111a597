// TH_HUGGINGFACE_TOKENIZER in C++. A tokenizer offers it with this method, and `exporting`:
//
//   void write(const huggingface::Folder& folder) const;
#pragma once

#include <trainhost/huggingface.h>

#include <trainhost/tokenizer.hpp>

#include "tokenizers/huggingface/files.hpp"

namespace huggingface {

// Special tokens by id.
using Specials = std::map<int32_t, std::string>;

class Folder {
 public:
  explicit Folder(const th_tokenizer_folder& folder) : folder_(th::current(folder)) {}

  std::string_view model_type() const { return folder_.model_type; }
  // The host's tokens, which follow a tokenizer of this size.
  Specials added_after(int32_t size) const;

  void write(const char* name, std::string_view content) const;
  void write_json(const char* name, const Json& content) const { write(name, content.dump(2)); }

  // Writes a tokenizer.json with its settings. `pipeline` has all but the added tokens and the
  // post-processor. `end` is the spelling of the end token.
  void write_pipeline(Json pipeline, const Specials& specials, const std::string& end) const;

 private:
  th_tokenizer_folder folder_;
};

// Adds special tokens to a tokenizer.json, and to a tokenizer_config.json.
void add_to_pipeline(const Specials& specials, Json& pipeline);
void add_to_settings(const Specials& specials, Json& settings);

// The class with which transformers follows a tokenizer.json as it is, whatever the model.
inline constexpr const char* kPlainClass = "PreTrainedTokenizerFast";

// th::tokenizer, with the table.
template <class Class>
th_plugin exporting(th::About about) {
  th_plugin plugin = th::tokenizer<Class>(std::move(about));
  plugin.extension = [](const char* id) -> const void* {
    static const th_huggingface_tokenizer table{
        sizeof(table), [](void* instance, const th_tokenizer_folder* folder) {
          return th::guard([&] { static_cast<const Class*>(instance)->write(Folder(*folder)); });
        }};
    return std::string_view(id) == TH_HUGGINGFACE_TOKENIZER ? &table : nullptr;
  };
  return plugin;
}

}  // namespace huggingface
