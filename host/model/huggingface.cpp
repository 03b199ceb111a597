#include "host/model/huggingface.hpp"

#include <set>

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

std::string class_in(const Json& config) {
  const Json& classes = member(config, "architectures");
  const bool has_class = classes.is_array() && !classes.empty() && classes[0].is_string() &&
                         is_plain_name(classes[0].get<std::string>());
  return has_class ? classes[0].get<std::string>() : "AutoModel";
}

}  // namespace

Json object_in(const fs::path& path) {
  Json parsed = parse_object<Json>(read_file(path));
  if (parsed.is_null()) refuse("{} does not hold a JSON object", path);
  return parsed;
}

HuggingFaceFolder::HuggingFaceFolder(fs::path folder, const Catalog& catalog)
    : folder_(std::move(folder)) {
  const Json config = object_in(folder_ / kConfig);
  config_ = json_text(config);
  choose_model(config, catalog);
  tables_["tokenizer"] = {{"plugin", "huggingface"}, {"file", folder_.string()}};
}

void HuggingFaceFolder::choose_model(const Json& config, const Catalog& catalog) {
  for (const std::string& name : catalog.names("model")) {
    const th_plugin* plugin = nullptr;
    // One that cannot be loaded is not this folder's fault.
    th_error_release(th::guard([&] { plugin = &catalog.load("model", name).descriptor(); }));
    const void* table = plugin == nullptr || plugin->extension == nullptr
                            ? nullptr
                            : plugin->extension(TH_HUGGINGFACE_MODEL);
    if (table == nullptr) continue;
    reader_ = th::current(*static_cast<const th_huggingface_model*>(table));
    const auto options = th::collect<std::string>(
        [&](const th_sink* sink) { th::check(reader_.read_config(th::borrow(config_), sink)); });
    if (options.empty()) continue;
    tables_["model"] = Json::parse(options);
    tables_["model"]["plugin"] = name;
    if (const void* peft = plugin->extension(TH_PEFT))
      peft_ = th::current(*static_cast<const th_peft*>(peft));
    return;
  }
  refuse("no model plugin implements its model_type, {}", json_text(member(config, "model_type")));
}

std::vector<std::string> HuggingFaceFolder::add_adapters(const Json& adapter) {
  if (!peft_)
    refuse("the model plugin {} cannot read peft's adapters",
           json_text(tables_["model"]["plugin"]));
  const Json result = Json::parse(th::collect<std::string>([&](const th_sink* sink) {
    th::check(peft_->read_config(th::borrow(config_), th::borrow(json_text(adapter)), sink));
  }));
  tables_["model"].update(result.at("options"));
  return result.at("others");
}

void HuggingFaceFolder::find_weights(const std::string& name) {
  const fs::path index = folder_ / fmt::format("{}.index.json", kWeights);
  std::set<fs::path> files;
  if (fs::exists(folder_ / kWeights)) {
    files.insert(folder_ / kWeights);
  } else if (fs::exists(index)) {
    const Json listing = object_in(index);
    for (const Json& file : member(listing, "weight_map")) {
      if (!file.is_string() || file.get<std::string>().find('/') != std::string::npos) {
        refuse("{} lists {}, which is no file beside it", index, json_text(file));
      }
      files.insert(folder_ / file.get<std::string>());
    }
  }
  weight_files_.assign(files.begin(), files.end());
  if (!files.empty()) return;
  refuse(
      "it has no {}, and pickled weights are never loaded, since they can run code. If you trust "
      "them, convert them, and use the folder 'converted':\n  python -c \"import sys, transformers "
      "as t; "
      "[c.from_pretrained(sys.argv[1]).save_pretrained('converted') for c in (t.{}, "
      "t.AutoTokenizer)]\" '{}'",
      kWeights, class_in(Json::parse(config_)), name);
}

void HuggingFaceFolder::check_weights(const th_weight_source& stored) {
  if (reader_.check_weights == nullptr) return;
  try {
    const auto options = th::collect<std::string>([&](const th_sink* sink) {
      th::check(reader_.check_weights(th::borrow(config_), &stored, sink));
    });
    if (!options.empty()) tables_["model"].update(Json::parse(options));
  } catch (const th::Error& error) {
    refuse("in {}, {}", folder_, error.what());
  }
}

std::vector<fs::path> HuggingFaceFolder::tokenizer_files_in(const fs::path& folder) {
  const auto exists = [&](const char* name) { return fs::exists(folder / name); };
  constexpr std::array kVocabularies{"tokenizer.json", "source.spm", "vocab.txt", "vocab.json",
                                     "tokenizer.model"};
  if (std::ranges::none_of(kVocabularies, exists)) return {};
  std::vector<fs::path> files;
  for (const char* glob : {"*.jinja", "*.json", "*.model", "*.spm", "*.txt"}) {
    std::ranges::copy(expand_glob(folder / glob), std::back_inserter(files));
  }
  return files;
}

Json HuggingFaceFolder::classifier_labels(const std::string& kind) const {
  const Json config = Json::parse(config_);
  if (!class_in(config).ends_with(kind)) return {};
  Json names = member(config, "id2label");
  if (!names.is_object()) {  // transformers does not write its defaults.
    constexpr size_t kMaxLabels = 1U << 16U;
    const Json& given = member(config, "num_labels");
    const size_t count = given.is_number_unsigned() ? given.get<size_t>() : 2;
    names = Json::object();
    for (size_t row = 0; row < std::min(count, kMaxLabels); ++row) {
      names[std::to_string(row)] = fmt::format("LABEL_{}", row);
    }
  }
  for (Json& name : names) {
    if (!name.is_string()) name = json_text(name);
  }
  return {{"id2label", names}, {"problem_type", member(config, "problem_type")}};
}

th::Tensor HuggingFaceFolder::parameter(const std::string& name,
                                        const th_weight_source& stored) const {
  try {
    return th::Tensor::from([&](th_tensor** weight) {
      th::check(reader_.read_weight(th::borrow(config_), name.c_str(), &stored, weight));
    });
  } catch (const th::Error& error) {
    refuse("the weights in {} do not make up '{}': {}", folder_, name, error.what());
  }
}

}  // namespace trainhost
