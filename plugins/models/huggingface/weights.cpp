// From transformers' tensors to our parameters, and back.
#include "models/huggingface/exchange.hpp"
#include "models/huggingface/family.hpp"

namespace models::huggingface {
namespace {

// The modules that hold a parameter, with the full names of their tensors.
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

// Rows that go through `outer` groups of `inner` parts come to go through the parts, then the
// groups.
th::Tensor regrouped(const th::Tensor& rows, int64_t outer, int64_t inner) {
  return rows.call("unflatten.int", 0, th::Shape{outer, inner, -1})
      .call("transpose.int", 0, 1)
      .call("flatten.using_ints", 0, 2);
}

th::Tensor find_stored(const Family& family, const std::string& name,
                       const th_weight_source& stored) {
  Names spellings{name};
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

void write_parameter(const Family& family, const Architecture& form, const std::string& name,
                     const th::Shape& sections, th::Tensor value, const th_weight_sink& sink) {
  const Module module = counterparts(family, name).at(0);
  if (module.layout == Layout::kTransposed) value = value.call("t");
  if (module.layout == Layout::kByHead) value = regrouped(value, 3, form.heads.count);
  if (module.layout == Layout::kRow) value = value.call("unsqueeze", 0);
  int64_t first = 0;
  for (size_t i = 0; i < module.theirs.size(); ++i) {
    const int64_t rows = module.theirs.size() == 1 ? value.shape()[0] : sections.at(i);
    const th::Tensor part = value.call("narrow", 0, std::exchange(first, first + rows), rows);
    th::check(sink.write(sink.context, module.theirs[i].c_str(), part.get()));
  }
}

}  // namespace

th::Tensor read_weight(th_string config, const std::string& name, const th_weight_source& stored) {
  const Json parsed = Json::parse(th::view(config));
  const Family& family = *family_of(parsed);
  for (const Module& module : counterparts(family, name)) {
    std::vector<th::Tensor> parts;
    for (const std::string& theirs : module.theirs) {
      if (th::Tensor part = find_stored(family, theirs, stored)) parts.push_back(std::move(part));
    }
    if (parts.size() < module.theirs.size()) continue;
    th::Tensor whole = parts.size() == 1 ? parts[0] : th::call("cat", parts);
    if (module.layout == Layout::kTransposed) return whole.call("t");
    if (module.layout == Layout::kByHead)
      return regrouped(whole, parsed.at("num_attention_heads"), 3);
    return module.layout == Layout::kRow ? whole.call("flatten.using_ints") : whole;
  }
  return {};
}

void write(const th::Host& host, const Architecture& form, int32_t vocab_size,
           const Weights& weights, const th_sink* config, const th_weight_sink* sink) {
  auto [family, settings] = config_for(host, form);
  settings["vocab_size"] = vocab_size;
  th::write(config, settings.dump());
  const bool needs_biases = std::ranges::count(family->settings, "bias", &Setting::option) == 0;
  for (const auto& [name, weight] : weights) {
    const std::string module = name.substr(0, name.rfind('.') + 1);
    if (name.starts_with(module + "lora_")) continue;
    // A translator's encoder has a head only for mlm.
    if (family->sides == Sides::kBoth && module == "encoder.head.") continue;
    const bool is_weight = name == module + "weight";
    th::Tensor value = weight.value;
    if (is_weight && weights.contains(module + "lora_a")) {
      value =
          value.call("addmm", weights.at(module + "lora_b").value,
                     weights.at(module + "lora_a").value, th::keyword("alpha", form.lora_scale));
    }
    const th::Shape& sections = weight.declared.sections;
    write_parameter(*family, form, name, sections, value, *sink);
    if (needs_biases && !form.bias && is_weight && weight.declared.role != TH_ROLE_EMBEDDING) {
      write_parameter(*family, form, module + "bias", sections,
                      th::Tensor::zeros({value.shape()[0]}), *sink);
    }
  }
}

}  // namespace models::huggingface
