// A family is a named architecture, such as Llama. Its file lists its components, its presets, and
// what Hugging Face's transformers calls its settings and weights.
#pragma once

#include <trainhost/classifier.h>

#include <nlohmann/json.hpp>

#include "models/spec.hpp"

namespace models::families {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

// A model option that config.json can set.
struct Setting {
  std::string option;
  // The keys in config.json. If there are several, their values must agree.
  Names keys;
  // The value that transformers assumes if a key is absent.
  Json fallback;
};

// Settings that are more than one key's value. It runs after Family::settings. `write` gets every
// option, with its default filled in.
struct Conversion {
  std::function<void(const Json& config, Json& options)> read{};
  std::function<void(const Json& options, Json& config)> write{};
};

// How transformers stores a tensor.
enum class Layout {
  kPlain,
  // A matrix is [inputs, outputs].
  kTransposed,
  // Each head's query, key and value lie together.
  kByHead,
  // A vector of the vocabulary is [1, size], and all zeros if a file lacks it.
  kRow,
  // A norm's gain is stored minus one.
  kLessOne
};

// One module's name here and in transformers. Names are without ".weight" or ".bias", unless they
// hold for only one of the two. "{}" stands for a layer's number.
struct Module {
  std::string ours;
  // If there are several, they are concatenated, as queries, keys and values are.
  Names theirs;
  Layout layout = Layout::kPlain;
  // A second name that files have for the same values. An export writes both.
  std::string alias{};
};

// One of the classes in transformers that put a classifier on a family's model.
struct Classifier {
  // Empty if there is no such class.
  std::string architecture{};
  // The name of its output layer.
  std::string output{};

  // The layers of a sequence classifier, as in th_classifier_form, and the dense layer's name.
  bool drops_input = false;
  th_dense_layer activation = TH_DENSE_NONE;
  std::string dense{};
  // If it is unset, the rate is the model's.
  std::optional<double> dropout{};
  bool has_bias = true;

  // The class has the tensors whose names start with Family::prefix, but with none of `omitted`.
  // It puts `prefix` before those names.
  Names omitted{};
  std::string prefix{};
};

struct Family {
  Sides sides;
  // TOML, with one table of option defaults for each preset.
  std::string presets{};

  // The rest is empty if transformers has no such family.
  std::string model_type{};
  // The model_type of files in which such a model is the text part. Only that part is read.
  std::string multimodal_type{};
  // The class in transformers.
  std::string architecture{};
  // The options that choose the components, with the values that every model of the family has.
  Json components{};
  std::vector<Setting> settings{};
  // Other names of keys in config.json, each with the key that it overrides.
  std::vector<std::pair<std::string, std::string>> aliases{};
  // Optional. Rewrites other forms of config.json into the one that `settings` describes.
  void (*normalize)(Json& config) = nullptr;
  std::vector<Conversion> conversions{};
  // The keys in config.json that have no option here, with the values that they must have.
  Json fixed{};
  // The files of a model without its head leave this prefix out of the weights' names.
  std::string prefix{};
  // Starts of the weights' names, each with one that a file may have in its place.
  std::vector<std::pair<std::string, std::string>> other_prefixes{};
  // The tensors that are one if the embeddings are tied. A file may have any of them.
  Names tied{};
  // Tables of sinusoidal positions. They are computed here, but a file may have them.
  Names sinusoids{};
  // If several have the same `ours`, an import reads any. An export writes the first, unless
  // another has as many parts as the parameter has sections.
  std::vector<Module> modules{};
  Classifier sequence_classifier{}, token_classifier{};

  // Null if the option is not among `settings`.
  const Setting* setting_of(std::string_view option) const;
  // Changes the fallbacks of some settings, given by their options' names.
  void set_fallbacks(const Json& by_option);
};

// The sequence classifier of every decoder: one layer, without a bias or dropout.
inline Classifier last_token_classifier(const std::string& architecture) {
  return {.architecture = architecture, .output = "score", .dropout = 0, .has_bias = false};
}

// GPT-2's components, with these options changed.
Json gpt2_components(const Json& changes = Json::object());

// What BERT and RoBERTa share. `head` is the name of their module for masked tokens.
Family bert_like(const std::string& model_type, const std::string& architecture,
                 const std::string& head);

// What Llama shares with the decoders that follow it. `name` starts the names of their classes.
Family llama_like(const std::string& model_type, const std::string& name);
// Such a family with norms on the queries and keys.
Family with_qk_norms(Family family, Layout layout);

// What BART, Marian and M2M100 share.
Family bart_like(const std::string& model_type, const std::string& architecture);

Family bart();
Family bert();
Family distilbert();
Family gemma2();
Family gemma3();
Family gpt2();
Family llama();
Family m2m100();
Family marian();
Family mistral();
Family neox();
Family phi3();
Family qwen2();
Family qwen3();
Family roberta();
Family t5();
Family xlm(Sides sides);
Family xlm_roberta();

// Every family's model_type, separated by '|'.
const char* model_types();

// Without the option `family`, an export takes the first family that can express the model.
const std::vector<Family>& all();

}  // namespace models::families
