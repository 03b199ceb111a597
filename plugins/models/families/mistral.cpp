// Mistral: Llama without biases, and with an optional sliding window in every layer.
#include "models/families/settings.hpp"

namespace models::families {

Family mistral() {
  Family family = llama_like("mistral", "Mistral");
  family.set_fallbacks({{"ffn", 14336}, {"kv_heads", 8}, {"context", 131072}});
  family.components.erase("sliding_window");
  family.conversions = {number_or_null("sliding_window", "sliding_window", 4096)};
  return family;
}

}  // namespace models::families
