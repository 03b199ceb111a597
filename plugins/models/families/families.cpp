#include "models/families/family.hpp"
#include "models/options.hpp"

namespace models {

const std::vector<families::Family>& families::all() {
  static const std::vector<Family> list{
      gpt2(), llama(), neox(), xlm(Sides::kEncoder), bert(), roberta(), xlm(Sides::kBoth), marian(),
  };
  return list;
}

std::string family_presets(Sides sides) {
  std::string presets;
  for (const families::Family& family : families::all()) {
    if (family.sides == sides) presets += family.presets + "\n";
  }
  return presets;
}

}  // namespace models
