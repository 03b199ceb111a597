#include "host/model/pretrained.hpp"

#include <trainhost/limits.hpp>

#include "host/checkpoint/run_folder.hpp"
#include "host/model/generation_config.hpp"
#include "host/support/error.hpp"
#include "host/support/hash.hpp"
#include "host/support/helpers.hpp"

namespace trainhost {
namespace {

// The folder of a model on the Hub, with the files that `flags` ask for.
fs::path downloaded(const std::string& name, std::vector<std::string> flags) {
  flags.insert(flags.begin(), name);
  const std::optional<std::string> line = helper_output("download", flags);
  if (!line) refuse("{} could not be downloaded", name);
  return line->substr(0, line->rfind('\n'));
}

// Of a model on the Hub, it fetches all but the weights.
fs::path folder_of(const std::string& location) {
  return location.starts_with(kHubPrefix)
             ? downloaded(location.substr(kHubPrefix.size()), {"--no-weights"})
             : fs::path(location);
}

}  // namespace

Pretrained::Pretrained(const std::string& location, const Experiment& user)
    : location_(location),
      run_(user.section("run").to_json()),
      catalog_(user.catalog()),
      cache_(user.config().run.cache_dir),
      folder_(folder_of(location)) {
  if (!fs::exists(folder_)) {
    refuse("there is no run or checkpoint at {}. A model on the Hub is written hf:ORG/NAME.",
           folder_);
  }
  if (fs::is_regular_file(folder_)) {
    open_bare_file();
  } else if (fs::exists(folder_ / PeftAdapter::kConfig)) {
    const std::string base = adapter_.emplace(folder_).base();
    open_huggingface(base, folder_of(base), user.document());
  } else if (fs::exists(folder_ / HuggingFaceFolder::kConfig)) {
    open_huggingface(location, folder_, user.document());
  } else {
    folder_ = checkpoint_.emplace(open_checkpoint(folder_)).folder();
    tensors_ =
        std::make_unique<SavedTensors>(checkpoint_->tensors(checkpoint_->inference_weights()));
    spellings_ = Json::parse(checkpoint_->read(Checkpoint::kVocabulary));
  }
  for (const auto& [stored, entry] : tensors_->entries()) unread_.insert(stored);
}

void Pretrained::open_bare_file() {
  if (folder_.extension() != ".safetensors") {
    refuse("{} is neither a folder nor a .safetensors file{}", folder_,
           folder_.extension() == ".pth" ? ". convert_codegen.py converts CodeGen's checkpoints."
                                         : "");
  }
  tensors_ = std::make_unique<SavedTensors>(std::vector{folder_});
  for (const char* key : {"tokens", "added_tokens", "languages"}) {
    const auto found = tensors_->metadata().find(key);
    if (found == tensors_->metadata().end()) continue;
    const Json& names = row_names_[key] = th::parse_json<Json>(found->second);
    if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string)) {
      refuse("the metadata '{}' of {} is not a JSON list of texts", key, folder_);
    }
  }
  spellings_ = listed("tokens");
}

void Pretrained::open_huggingface(const std::string& location, const fs::path& folder,
                                  const Document& config) {
  const bool is_on_hub = location.starts_with(kHubPrefix);
  const std::string name = location.substr(is_on_hub ? kHubPrefix.size() : 0);
  huggingface_ = std::make_unique<HuggingFaceFolder>(folder, catalog_);
  std::vector<std::string> to_merge;
  if (adapter_) {
    to_merge = huggingface_->add_adapters(adapter_->config());
    huggingface_->take_tokenizer_from(adapter_->tokenizer_beside(folder, cache_));
  }
  const Experiment own = experiment();
  const ConfiguredPlugin model(own.section("model"));  // It refuses sizes that do not go together.
  if (!huggingface_->tokenizer_files().empty()) {
    try {
      Vocabulary vocabulary(own.section("tokenizer"));
      restore(vocabulary);
      spellings_ = vocabulary.spellings();
      read_generation_config(vocabulary);  // It refuses what is not implemented.
    } catch (const th::InputError& error) {
      if (nested_member(config.root(), "tokenizer.from_init") == true) throw;
      if (spellings_.empty() && !names_own_tokenizer_file(config)) {
        refuse(
            "its tokenizer cannot be read, and the config's [tokenizer] is not made from one of "
            "its files, so their tokens cannot be matched: {}",
            error.what());
      }
    }
  }
  if (is_on_hub) downloaded(name, {"--commit", folder.filename()});
  huggingface_->find_weights(name);
  tensors_ = std::make_unique<SavedTensors>(huggingface_->weight_files());
  if (adapter_) adapter_->lay_over(*tensors_, to_merge);
  with_weight_source([&](const std::string& stored) { return tensors_->whole(stored); },
                     [&](const th_weight_source& stored) { huggingface_->check_weights(stored); });
}

bool Pretrained::names_own_tokenizer_file(const Document& config) const {
  const Json own = hashes_of(huggingface_->tokenizer_files());
  const auto table = config.root().value("tokenizer", std::map<std::string, Json>());
  return std::ranges::any_of(table, [&](const auto& option) {
    const auto& [key, value] = option;
    const fs::path file =
        value.is_string() ? resolve_path(config.folder("tokenizer." + key), value) : fs::path();
    return fs::is_regular_file(file) &&
           std::ranges::count(own, Json(cache_.content_hash(file))) > 0;
  });
}

const Json& Pretrained::tables() const {
  static const Json kNone = Json::object();
  if (is_bare()) return kNone;
  return checkpoint_ ? (*checkpoint_)["config"] : huggingface_->tables();
}

Experiment Pretrained::experiment() const {
  if (is_bare()) {
    refuse("{} has no settings. Start a run from it with train.steps = 0, and name that run.",
           folder_);
  }
  const Json config{{"run", run_}, {"model", {{"init", folder_.string()}}}};
  Experiment made(
      Document::from_resolved(
          config, folder_ / (checkpoint_ ? Checkpoint::kManifest : HuggingFaceFolder::kConfig)),
      &catalog_);
  made.resolve(tables(), {"optimizer", "logger", "monitor"});
  return made;
}

std::vector<std::string> Pretrained::listed(const char* key) const {
  return checkpoint_ ? (*checkpoint_)[key] : row_names_.value(key, Json::array());
}

ClassifierHead Pretrained::classifier(const std::string& kind, const std::string& task) const {
  if (const auto head = adapter_ ? shape(kind + ".head.weight", {}) : std::nullopt) {
    return {kind, kind, adapter_->labels(kind, head->at(0), huggingface_->classifier_labels(kind))};
  }
  if (is_bare()) return {kind, task, Json()};
  if (!checkpoint_) return {kind, kind, huggingface_->classifier_labels(kind)};
  return {kind, task, member(member(checkpoint_->find("classifiers"), task), kind)};
}

Json Pretrained::hashes_of(const std::vector<fs::path>& files) const {
  Json hashes = Json::object();
  for (const fs::path& file : files) hashes[file.filename()] = cache_.content_hash(file);
  return hashes;
}

std::string Pretrained::hash() const {
  if (checkpoint_)
    return hash_of(json_text(checkpoint_->tensor_files(checkpoint_->inference_weights())));
  if (is_bare()) return cache_.content_hash(folder_);
  std::vector<fs::path> files = huggingface_->weight_files();
  if (adapter_) files.push_back(adapter_->weight_file());
  return hash_of(json_text(hashes_of(files)));
}

void Pretrained::restore(Vocabulary& vocabulary) const {
  if (checkpoint_) {
    vocabulary.restore(*checkpoint_);
    return;
  }
  if (is_bare()) {
    refuse("{} has no tokenizer. Add a [tokenizer] table that gives the model's ids.", folder_);
  }
  const std::vector<fs::path> files = huggingface_->tokenizer_files();
  if (files.empty()) {
    refuse("{} has no tokenizer.json. Add one, or a [tokenizer] table that gives the model's ids.",
           folder_);
  }
  const th_record_source no_data{nullptr, [](auto... /*unused*/) -> th_error* { return nullptr; }};
  vocabulary.build(no_data, hashes_of(files), cache_);
}

void Pretrained::with_weight_source(const Reader& read,
                                    const std::function<void(const th_weight_source&)>& use) const {
  auto find = [&](const char* stored, th_tensor** weight) {
    *weight = nullptr;
    if (!tensors_->entries().contains(stored)) return;
    *weight = (adapter_ ? adapter_->merge(stored, read) : read(stored)).release();
  };
  use({&find, th::callback_of(find)});
}

th::Tensor Pretrained::convert_weight(const Reader& read, const std::string& name,
                                      const std::optional<th_adapters>& merging) const {
  th::Tensor made;
  with_weight_source(read, [&](const th_weight_source& stored) {
    auto convert = [&](const char* parameter, th_tensor** weight) {
      *weight = huggingface_->parameter(parameter, stored).release();
    };
    const th_weight_source parameters =
        huggingface_ ? th_weight_source{&convert, th::callback_of(convert)} : stored;
    const std::string options = json_text(member(tables(), "model"));
    made = th::Tensor::from([&](th_tensor** weight) {
      th::check(merging
                    ? merging->read_merged(th::borrow(options), name.c_str(), &parameters, weight)
                    : parameters.read(parameters.context, name.c_str(), weight));
    });
  });
  return made;
}

std::optional<Pretrained::Weight> Pretrained::weight(
    const std::string& name, const std::optional<th_adapters>& merging) const {
  if (!huggingface_ && !merging) {
    if (!tensors_->entries().contains(name)) return std::nullopt;
    unread_.erase(name);
    return Weight{
        tensors_->entries().at(name).shape,
        [this, name](int64_t start, std::span<float> run) { tensors_->read(name, start, run); }};
  }
  const auto take = [this](const std::string& stored) {
    unread_.erase(stored);
    return tensors_->whole(stored);
  };
  const th::Tensor made = convert_weight(take, name, merging);
  if (!made) return std::nullopt;
  return Weight{
      made.shape(), [whole = made.call("contiguous")](int64_t start, std::span<float> run) {
        std::ranges::copy(whole.elements<float>().subspan(start, run.size()), run.begin());
      }};
}

std::optional<th::Shape> Pretrained::shape(const std::string& name,
                                           const std::optional<th_adapters>& merging) const {
  const auto& entries = tensors_->entries();
  if (!huggingface_ && !merging) {
    return entries.contains(name) ? std::optional(entries.at(name).shape) : std::nullopt;
  }
  const auto zeros = [&](const std::string& stored) {
    return on_cpu(th::Tensor::zeros({})).call("expand", entries.at(stored).shape);
  };
  const th::Tensor made = convert_weight(zeros, name, merging);
  return made ? std::optional(made.shape()) : std::nullopt;
}

}  // namespace trainhost
