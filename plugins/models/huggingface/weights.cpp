// From transformers' tensors to our parameters, and back.
#include "models/huggingface/weights.hpp"

#include <fmt/format.h>

#include <ranges>

#include "models/huggingface/classifiers.hpp"
#include "models/huggingface/peft.hpp"
#include "models/lora/merge.hpp"
#include "models/lora/names.hpp"

namespace models::huggingface {
namespace {

Module exported_module(const Family& family, const std::string& name, const th::Shape& sections) {
  const std::vector<Module> all = counterparts(family, name);
  const auto fitting = std::ranges::find_if(
      all, [&](const Module& each) { return each.theirs.size() == sections.size(); });
  return fitting != all.end() ? *fitting : all.at(0);
}

// One of a module's tensors, which the file may have under another name.
th::Tensor find_part(const Family& family, const Json& config, const Module& module,
                     const std::string& name, const th_weight_source& stored) {
  Names names{name};
  if (!module.alias.empty()) names.push_back(module.alias);
  if (std::ranges::count(family.tied, name) > 0 && is_tied(family, config)) {
    Names others = family.tied;
    // A head may have values of its own under another of its names, which are listed last.
    if (name != others.front()) std::ranges::reverse(others);
    names.insert(names.end(), others.begin(), others.end());
  }
  for (const std::string& each : names) {
    if (th::Tensor found = find_stored(family, each, stored)) return found;
  }
  return {};
}

bool are_close(const th::Tensor& one, const th::Tensor& other, double tolerance) {
  return one.shape() == other.shape() &&
         one.call("sub.Tensor", other).call("abs_").call("max").item() <= tolerance;
}

// Whether a table has each position's sines and then its cosines, to the precision of 16 bits.
bool is_sinusoidal(const th::Tensor& table) {
  const th::Shape shape = table.shape();
  if (shape.size() != 2) return false;
  const int64_t sines = (shape[1] + 1) / 2;
  std::vector<float> expected;
  for (int64_t position = 0; position < shape[0]; ++position) {
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const double exponent =
          static_cast<double>(2 * (channel % sines)) / static_cast<double>(shape[1]);
      const double angle = static_cast<double>(position) / std::pow(10000, exponent);
      expected.push_back(static_cast<float>(channel < sines ? std::sin(angle) : std::cos(angle)));
    }
  }
  return are_close(table.call("flatten.using_ints"),
                   th::Tensor::of(expected).call("to.other", table), 0x1p-8);
}

}  // namespace

std::vector<Module> counterparts(const Family& family, const std::string& name) {
  const size_t digits = name.find_first_of("0123456789");
  const std::string layer =
      digits == std::string::npos ? "" : name.substr(digits, name.find('.', digits) - digits);
  const auto in_layer = [&](std::string pattern) {
    const size_t place = pattern.find("{}");
    return place == std::string::npos ? pattern : pattern.replace(place, 2, layer);
  };
  std::vector<Module> found;
  for (Module module : family.modules) {
    const std::string ours = in_layer(module.ours);
    if (name != ours && name != ours + ".weight" && name != ours + ".bias") continue;
    for (std::string& theirs : module.theirs) theirs = in_layer(theirs) + name.substr(ours.size());
    found.push_back(std::move(module));
  }
  return found;
}

th::Tensor regrouped(const th::Tensor& rows, int64_t outer, int64_t inner) {
  return rows.call("unflatten.int", 0, th::Shape{outer, inner, -1})
      .call("transpose.int", 0, 1)
      .call("flatten.using_ints", 0, 2);
}

th::Tensor find_stored(const Family& family, const std::string& name,
                       const th_weight_source& stored) {
  Names spellings{name};
  if (const std::string& prefix = family.sequence_classifier.prefix; !prefix.empty()) {
    spellings.push_back(prefix + name);
  }
  for (const auto& [usual, other] : family.other_prefixes) {
    if (name.starts_with(usual)) spellings.push_back(other + name.substr(usual.size()));
  }
  // The first BERT files have TensorFlow's names for a norm's parameters.
  for (const auto& [leaf, old] :
       {std::pair{"LayerNorm.weight", "LayerNorm.gamma"}, {"LayerNorm.bias", "LayerNorm.beta"}}) {
    if (name.ends_with(leaf)) spellings.push_back(name.substr(0, name.rfind(leaf)) + old);
  }
  for (const std::string& spelling : spellings) {
    for (const size_t skipped :
         {size_t{0}, spelling.starts_with(family.prefix) ? family.prefix.size() : 0}) {
      th::Tensor found = th::Tensor::from([&](th_tensor** weight) {
        th::check(stored.read(stored.context, spelling.c_str() + skipped, weight));
      });
      if (found) return found;
    }
  }
  return {};
}

void write_parameter(const Family& family, const ModelSpec& spec, const std::string& name,
                     const th::Shape& sections, th::Tensor value, const th_weight_sink& sink) {
  const Module module = exported_module(family, name, sections);
  if (module.layout == Layout::kLessOne) value = value.call("sub.Scalar", 1);
  if (module.layout == Layout::kTransposed) value = value.call("t");
  if (module.layout == Layout::kByHead)
    value = regrouped(value, 3, spec.first_stack().layers.front().attention.heads.count);
  if (module.layout == Layout::kRow) value = value.call("unsqueeze", 0);
  int64_t first = 0;
  for (size_t i = 0; i < module.theirs.size(); ++i) {
    const int64_t rows = module.theirs.size() == 1 ? value.shape()[0] : sections.at(i);
    const th::Tensor part = value.call("narrow", 0, std::exchange(first, first + rows), rows);
    th::check(sink.write(sink.context, module.theirs[i].c_str(), part.get()));
  }
  if (!module.alias.empty()) th::check(sink.write(sink.context, module.alias.c_str(), value.get()));
}

th::Tensor read_weight(th_string config, const std::string& name, const th_weight_source& stored) {
  const Json parsed = Json::parse(th::view(config));
  const Family& family = *family_of(parsed);
  if (lora::Site::of_factor(name)) return read_factor(family, parsed, name, stored);
  if (const std::string theirs = classifier_tensor(family, name); !theirs.empty()) {
    return find_stored(family, theirs, stored);
  }
  // The newest name comes first: an adapter may have it, where its base's file has an older one.
  for (const Module& module : counterparts(family, name) | std::views::reverse) {
    std::vector<th::Tensor> parts;
    std::string missing;
    for (const std::string& theirs : module.theirs) {
      parts.push_back(find_part(family, parsed, module, theirs, stored));
      if (!parts.back()) missing = theirs;
    }
    if (module.layout == Layout::kRow && !parts[0]) {
      const th::Tensor tokens = find_part(family, parsed, module, family.tied[0], stored);
      return tokens ? tokens.call("new_zeros", th::Shape{tokens.shape().at(0)}) : th::Tensor();
    }
    if (std::ranges::none_of(parts, &th::Tensor::operator bool)) continue;
    if (!missing.empty()) throw th::InputError(missing + " is missing");
    th::Tensor whole = parts.size() == 1 ? parts[0] : th::call("cat", parts);
    if (module.layout == Layout::kTransposed) return whole.call("t");
    if (module.layout == Layout::kLessOne) return whole.call("add.Scalar", 1);
    if (module.layout == Layout::kByHead)
      return regrouped(whole, parsed.at("num_attention_heads"), 3);
    return module.layout == Layout::kRow ? whole.call("flatten.using_ints") : whole;
  }
  return {};
}

void check_weights(th_string config, const th_weight_source& stored, const th_sink* options) {
  const Json parsed = Json::parse(th::view(config));
  const Family& family = *family_of(parsed);
  for (const std::string& name : family.sinusoids) {
    if (const th::Tensor table = find_stored(family, name, stored);
        table && !is_sinusoidal(table)) {
      throw th::InputError(name + " is not sinusoidal, which trainhost does not implement");
    }
  }
  if (!is_tied(family, parsed)) return;
  // Whatever the config says, transformers does not tie tensors whose stored values differ.
  th::Tensor first;
  for (const std::string& name : family.tied) {
    const th::Tensor table = find_stored(family, name, stored);
    if (!first) {
      first = table;
    } else if (table && !are_close(table, first, 0)) {
      if (family.components.contains("tied")) {
        throw th::InputError(fmt::format(
            "{} differs from the embeddings that it is tied to, which trainhost does not implement",
            name));
      }
      th::write(options, Json{{"tied", false}}.dump());
      return;
    }
  }
}

void write(const th::Host& host, const ModelSpec& spec, int32_t vocab_size, const Weights& weights,
           const th_sink* config, const th_weight_sink* sink) {
  auto [family, settings] = config_for(host, spec);
  settings["vocab_size"] = vocab_size;
  th::write(config, settings.dump());
  const bool needs_biases = !family->components.contains("bias");
  const auto find = [&](const std::string& name) {
    return weights.contains(name) ? weights.at(name).value : th::Tensor();
  };
  for (const auto& [name, weight] : weights) {
    const std::string module = name.substr(0, name.rfind('.') + 1);
    // A translator's encoder has a head only for mlm.
    if (family->sides == Sides::kBoth && module == "encoder.head.") continue;
    const bool is_weight = name == module + "weight";
    const th::Tensor value = lora::merged(name, spec.lora.scale, find);
    if (!value) continue;
    const th::Shape& sections = weight.declared.sections;
    write_parameter(*family, spec, name, sections, value, *sink);
    if (needs_biases && !host.get<bool>("bias") && is_weight &&
        weight.declared.role != TH_ROLE_EMBEDDING) {
      write_parameter(*family, spec, module + "bias", sections,
                      th::Tensor::zeros({value.shape()[0]}), *sink);
    }
  }
}

}  // namespace models::huggingface
