#include "host/model/pretrained.hpp"

#include "host/checkpoint/run_folder.hpp"
#include "host/support/error.hpp"
#include "host/support/hash.hpp"
#include "host/support/helpers.hpp"

namespace trainhost {
namespace {

fs::path downloaded(const std::string& name) {
  const std::optional<std::string> line = ask_helper("download", {name});
  if (!line) refuse("{} could not be downloaded", name);
  return line->substr(0, line->rfind('\n'));
}

}  // namespace

Pretrained::Pretrained(const std::string& location, const Experiment& user)
    : run_(user["run"].to_json()), cache_(user["run"].find<std::string>("cache_dir").value_or("")) {
  const bool is_on_hub = location.starts_with(kHubPrefix);
  const std::string name = location.substr(is_on_hub ? kHubPrefix.size() : 0);
  folder_ = is_on_hub ? downloaded(name) : fs::path(name);
  if (!fs::exists(folder_)) {
    refuse("there is no run or checkpoint at {}. A model on the Hub is written hf:ORG/NAME.",
           folder_);
  }
  if (fs::exists(folder_ / HuggingFaceFolder::kConfig)) {
    foreign_ = std::make_unique<HuggingFaceFolder>(folder_, name, user.catalog());
    tensors_ = std::make_unique<SavedTensors>(foreign_->weight_files());
  } else {
    folder_ = checkpoint_.emplace(open_checkpoint(folder_)).folder();
    tensors_ = std::make_unique<SavedTensors>(checkpoint_->tensors(checkpoint_->weights_in_use()));
  }
  for (const auto& [stored, entry] : tensors_->entries()) unread_.insert(stored);
}

Experiment Pretrained::experiment() const {
  const Json config{{"run", run_}, {"model", {{"init", folder_.string()}}}};
  Experiment made(Document::from_resolved(
      config, folder_ / (checkpoint_ ? Checkpoint::kManifest : HuggingFaceFolder::kConfig)));
  made.resolve(tables(), {"optimizer", "logger", "monitor"});
  return made;
}

std::vector<std::string> Pretrained::listed(const char* key) const {
  return checkpoint_ ? (*checkpoint_)[key] : Json::array();
}

Json Pretrained::hashes_of(const std::vector<fs::path>& files) const {
  Json hashes = Json::object();
  for (const fs::path& file : files) hashes[file.filename()] = cache_.content_hash(file);
  return hashes;
}

std::string Pretrained::hash() const {
  return hash_of(json_text(checkpoint_ ? checkpoint_->tensor_files(checkpoint_->weights_in_use())
                                       : hashes_of(foreign_->weight_files())));
}

void Pretrained::restore(Vocabulary& vocabulary) const {
  if (checkpoint_) {
    vocabulary.restore(*checkpoint_);
    return;
  }
  const std::vector<fs::path> files = foreign_->tokenizer_files();
  if (files.empty()) {
    refuse("{} has no tokenizer.json. Add one, or a [tokenizer] table that gives the model's ids.",
           folder_);
  }
  const th_record_source no_data{nullptr, [](auto... /*unused*/) -> th_error* { return nullptr; }};
  vocabulary.build(no_data, hashes_of(files), cache_);
}

std::vector<std::string> Pretrained::spellings() const {
  if (checkpoint_) return Json::parse(checkpoint_->read(Checkpoint::kVocabulary));
  if (foreign_->tokenizer_files().empty()) return {};
  const Experiment own = experiment();
  Vocabulary vocabulary(own["tokenizer"]);
  restore(vocabulary);
  return vocabulary.spellings();
}

std::optional<Pretrained::Weight> Pretrained::weight(const std::string& name) const {
  const auto take = [this](const std::string& stored) {
    unread_.erase(stored);
    return tensors_->entries().contains(stored);
  };
  if (checkpoint_) {
    if (!take(name)) return std::nullopt;
    return Weight{
        tensors_->entries().at(name).shape,
        [this, name](int64_t start, std::span<float> run) { tensors_->read(name, start, run); }};
  }
  const th::Tensor made = foreign_->parameter(name, [&](const char* stored) {
    return take(stored) ? tensors_->whole(stored) : th::Tensor();
  });
  if (!made) return std::nullopt;
  return Weight{
      made.shape(), [whole = made.call("contiguous")](int64_t start, std::span<float> run) {
        std::ranges::copy(whole.elements<float>().subspan(start, run.size()), run.begin());
      }};
}

}  // namespace trainhost
