// What one family of transformers' models calls our options and parameters.
#pragma once

#include <nlohmann/json.hpp>

#include "models/architecture.hpp"

namespace models::huggingface {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

// An option of ours that their config can set.
struct Setting {
  std::string option;
  // If there are several, they must agree.
  Names keys;
  // What transformers assumes without them.
  Json fallback;
};

enum class Layout {
  kPlain,
  // A matrix is [inputs, outputs].
  kTransposed,
  // Each head's query, key and value lie together.
  kByHead,
  // A vector is [1, size].
  kRow
};

// Names are without ".weight" or ".bias", unless they hold for only one of the two. "{}" stands for
// a layer's number.
struct Module {
  std::string ours;
  // Several are the sections of ours.
  Names theirs;
  Layout layout = Layout::kPlain;
  // A second name that files have for the same values. It is written too.
  std::string alias{};
};

struct Family {
  std::string model_type;
  std::string architecture;
  Sides sides;
  std::vector<Setting> settings;
  // Other names of their keys, with the key that each overrides.
  std::vector<std::pair<std::string, std::string>> aliases{};
  // Our options that have no setting there, with the values that they must have.
  Json form;
  // Their keys that have no option here, with the values that they must have.
  Json fixed;
  // Files of the model without its head leave this out of the names.
  std::string prefix;
  // The tensors that are one if the embeddings are tied. A file may have any of them.
  Names tied;
  // Tables of sinusoidal positions. We compute them, and a file may have them.
  Names sinusoids{};
  // Of several with the same name of ours, the first is written, and any is read.
  std::vector<Module> modules;
};

const std::vector<Family>& families();

// That of a config.json, or null.
const Family* family_of(const Json& config);

// Whether a config.json of the family ties the head to the embeddings.
bool is_tied(const Family& family, const Json& config);

// The first that can express the options, with the config that does. Else it refuses.
std::pair<const Family*, Json> config_for(const th::Host& host, const Architecture& form);

}  // namespace models::huggingface
