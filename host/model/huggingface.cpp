#include "host/model/huggingface.hpp"

#include <set>

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

Json object_in(const fs::path& path) {
  Json parsed = parse_object<Json>(read_file(path));
  if (parsed.is_null()) refuse("{} does not hold a JSON object", path);
  return parsed;
}

}  // namespace

HuggingFaceFolder::HuggingFaceFolder(fs::path folder, const std::string& name,
                                     const Catalog& catalog)
    : folder_(std::move(folder)) {
  const Json config = object_in(folder_ / kConfig);
  config_ = json_text(config);
  choose_model(config, catalog);
  tables_["tokenizer"] = {{"plugin", "huggingface"}, {"file", folder_.string()}};
  find_weights(config, name);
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
    return;
  }
  refuse("no model plugin implements its model_type, {}", json_text(member(config, "model_type")));
}

void HuggingFaceFolder::find_weights(const Json& config, const std::string& name) {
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
  const Json& classes = member(config, "architectures");
  const bool has_class = classes.is_array() && !classes.empty() && classes[0].is_string() &&
                         is_plain_name(classes[0].get<std::string>());
  refuse(
      "it has no {}, and pickled weights are never loaded, since they can run code. If you trust "
      "them, convert them, and use the folder 'converted':\n  python -c \"import sys, transformers "
      "as t; "
      "[c.from_pretrained(sys.argv[1]).save_pretrained('converted') for c in (t.{}, "
      "t.AutoTokenizer)]\" '{}'",
      kWeights, has_class ? classes[0].get<std::string>() : "AutoModel", name);
}

std::vector<fs::path> HuggingFaceFolder::tokenizer_files() const {
  if (!fs::exists(folder_ / "tokenizer.json") && !fs::exists(folder_ / "source.spm")) return {};
  std::vector<fs::path> files = expand_glob(folder_ / "*.json");
  std::ranges::copy(expand_glob(folder_ / "*.spm"), std::back_inserter(files));
  return files;
}

th::Tensor HuggingFaceFolder::parameter(const std::string& name,
                                        std::function<th::Tensor(const char*)> read) const {
  auto lend = [&](const char* stored, th_tensor** weight) { *weight = read(stored).release(); };
  const th_weight_source source{&lend, th::callback_of(lend)};
  try {
    return th::Tensor::from([&](th_tensor** weight) {
      th::check(reader_.read_weight(th::borrow(config_), name.c_str(), &source, weight));
    });
  } catch (const th::Error& error) {
    refuse("the weights in {} do not make up '{}': {}", folder_, name, error.what());
  }
}

}  // namespace trainhost
