#include "tools/download/model.hpp"

#include <nlohmann/json.hpp>

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/text.hpp"
#include "tools/download/cache.hpp"

namespace download {
namespace {

using trainhost::refuse;

constexpr const char* kConfig = "config.json";
constexpr const char* kTokenizer = "tokenizer.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kIndex = "model.safetensors.index.json";
// peft's files. An adapter is small, so it comes with the config.
constexpr const char* kAdapterConfig = "adapter_config.json";
constexpr std::array kAdapterFiles{"adapter_model.safetensors", "labels.json"};
constexpr std::array kOptionalFiles{"generation_config.json",  "tokenizer_config.json",
                                    "special_tokens_map.json", "added_tokens.json",
                                    "chat_template.jinja",     "chat_template.json"};
// What a model may have in place of tokenizer.json.
constexpr std::array kOlderTokenizerFiles{"vocab.txt",
                                          "vocab.json",
                                          "merges.txt",
                                          "tokenizer.model",
                                          "source.spm",
                                          "target.spm",
                                          "sentencepiece.bpe.model"};

// The files of one commit.
class Snapshot {
 public:
  Snapshot(Hub& hub, const Cache& cache, std::string commit)
      : hub_(hub), cache_(cache), commit_(std::move(commit)) {}

  const std::string& commit() const { return commit_; }
  fs::path folder() const { return cache_.snapshot(commit_); }

  bool has(const std::string& file) const {
    return !commit_.empty() && fs::exists(folder() / file);
  }

  bool has_config() const { return has(kConfig) || has(kAdapterConfig); }

  bool has_tokenizer() const { return has(kTokenizer) || has_any(kOlderTokenizerFiles); }

  bool has_weights() const {
    return has(kWeights) || has(kAdapterFiles[0]) ||
           (has(kIndex) && std::ranges::all_of(shards(), [&](auto& file) { return has(file); }));
  }

  // False once the model is known to have no safetensors weights. The host then explains what to do
  // about pickled ones.
  bool needs_weights() const {
    return !has_weights() &&
           !(cache_.is_known_absent(commit_, kWeights) && cache_.is_known_absent(commit_, kIndex));
  }

  void fetch_small_files() const {
    if (!fetch(kConfig) && !fetch(kAdapterConfig)) require(kConfig);
    for (const char* file : kOptionalFiles) fetch(file);
    if (!fetch(kTokenizer)) {
      for (const char* file : kOlderTokenizerFiles) fetch(file);
    }
    if (!has(kWeights)) fetch(kIndex);
    if (!fetch(kAdapterConfig)) return;
    for (const char* file : kAdapterFiles) fetch(file);
  }

  void fetch_weights() const {
    if (has_weights() || fetch(kWeights) || !fetch(kIndex)) return;
    for (const std::string& shard : shards()) require(shard);
  }

 private:
  bool has_any(const auto& files) const {
    return std::ranges::any_of(files, [&](const char* file) { return has(file); });
  }

  std::vector<std::string> shards() const {
    const fs::path path = folder() / kIndex;
    auto index = trainhost::parse_object<nlohmann::json>(trainhost::read_file(path));
    std::vector<std::string> files;
    for (const nlohmann::json& file : index["weight_map"]) {
      if (!file.is_string() || !is_safe_name(file)) {
        refuse("{} lists {}, which is no file beside it", path, file.dump());
      }
      files.push_back(file);
    }
    if (files.empty()) refuse("{} has no weight_map", path);
    return files;
  }

  // Returns false if the model has no such file.
  bool fetch(const std::string& file) const {
    if (has(file)) return true;
    if (cache_.is_known_absent(commit_, file)) return false;
    FileInfo info = hub_.describe(commit_, file);
    if (info.exists) {
      info.commit = commit_;
      cache_.add(info, [&](const trainhost::File& target) { hub_.download(info, target); });
    } else if (info.commit == commit_) {
      cache_.record_absence(info);
    }
    return info.exists;
  }

  void require(const std::string& file) const {
    if (!fetch(file)) throw Unavailable(fmt::format("the Hub has no {} at {}", file, commit_));
  }

  Hub& hub_;
  const Cache& cache_;
  std::string commit_;
};

// ORG/NAME, and the revision.
std::pair<std::string, std::string> parse_address(const std::string& address) {
  const std::string model = address.substr(0, address.find('@'));
  const std::string revision = model == address ? "main" : address.substr(model.size() + 1);
  const auto is_safe_path = [](const std::string& path, size_t max_parts) {
    const std::vector<std::string> parts = trainhost::split(path, '/');
    return !parts.empty() && parts.size() <= max_parts && !path.starts_with('/') &&
           std::ranges::all_of(parts, is_safe_name);
  };
  // A revision may be a path, as in refs/pr/1.
  if (!is_safe_path(model, 2) || !is_safe_path(revision, SIZE_MAX)) {
    refuse("a model on the Hub is written ORG/NAME or ORG/NAME@REVISION");
  }
  return {model, revision};
}

}  // namespace

fs::path fetch_model(const Settings& settings, const ModelRequest& request) {
  const auto [model, revision] = parse_address(request.address);
  const bool is_pinned = !request.commit.empty();
  if (is_pinned && !is_safe_name(request.commit)) refuse("--commit takes a commit's hash");
  Hub hub(settings, model);
  const Cache cache(settings, model);
  const std::string known = cache.commit_of(revision);
  const Snapshot cached(hub, cache, is_pinned ? request.commit : known);
  const bool is_usable = cached.has_config() && !(request.has_weights && cached.needs_weights());
  try {
    const bool may_retry = !is_usable || !cached.has_tokenizer();
    const Snapshot wanted(hub, cache,
                          is_pinned ? request.commit : hub.resolve(revision, may_retry));
    if (!is_pinned || !wanted.has_config()) wanted.fetch_small_files();
    if (request.has_weights) wanted.fetch_weights();
    // The revision points to the older commit until this one has weights, so that offline use still
    // works.
    if (known.empty() || (request.has_weights && wanted.has_weights())) {
      cache.set_commit(revision, wanted.commit());
    }
    return wanted.folder();
  } catch (const Unavailable& reason) {
    if (!is_usable) refuse("{}. {} has no whole copy of {}.", reason.what(), settings.cache, model);
    if (!settings.is_offline) {
      fmt::print(stderr, "warning: {}. {} is taken from the cache.\n", reason.what(), model);
    }
    return cached.folder();
  }
}

}  // namespace download
