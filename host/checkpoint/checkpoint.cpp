#include "host/checkpoint/checkpoint.hpp"

#include <trainhost/limits.hpp>

#include "host/config/migration.hpp"
#include "host/support/error.hpp"
#include "host/support/hash.hpp"

namespace trainhost {

namespace {

thread_local fs::path last_opened;

std::string manifest_text(const fs::path& folder) {
  const fs::path path = folder / Checkpoint::kManifest;
  if (File::open(path).size() > th::kMaxTextBytes) {
    fail("{} {}", Checkpoint::kManifest, th::too_long());
  }
  return read_file(path);
}

Json parse_manifest(const std::string& text) {
  Json manifest = th::parse_json<Json>(text);
  if (!manifest.is_object()) fail("{} is not JSON", Checkpoint::kManifest);
  return manifest;
}

// Valid JSON without the white space between its tokens.
std::string minified(std::string_view json) {
  std::string result;
  bool is_in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    if (!is_in_string && std::string_view(" \t\r\n").find(json[i]) != std::string::npos) continue;
    if (json[i] == '"') is_in_string = !is_in_string;
    if (json[i] == '\\' && i + 1 < json.size()) result += json[i++];
    result += json[i];
  }
  return result;
}

// The checksum is the manifest's last member, and covers the stored text of the others. Printing
// the parsed values again would tie it to the way that one JSON library spells floats.
bool matches_its_checksum(std::string_view text) {
  const std::string stored = minified(text);
  const std::string others = stored.substr(0, stored.rfind(R"(,"checksum":)"));
  return stored == fmt::format(R"({},"checksum":"{}"}})", others, hash_of(others + "}"));
}

}  // namespace

Checkpoint::Checkpoint(fs::path folder) : folder_(std::move(folder)) {
  last_opened = folder_;
  try {
    verify();
  } catch (const std::exception& error) {
    throw Damaged(fmt::format("the checkpoint {} is damaged: {}", folder_, error.what()));
  }
  if (manifest_.at("format") > kFormat) {
    refuse("{} has the format {}, and this trainhost reads up to {}. Use a newer trainhost.",
           folder_, manifest_.at("format").dump(), kFormat);
  }
  migrate_stored_config(manifest_["config"]);
}

int Checkpoint::blaming_manifests(const std::function<int()>& body) {
  try {
    return body();
  } catch (const Json::exception& error) {
    if (last_opened.empty()) throw;
    refuse("the checkpoint {} is damaged: its {} is malformed: {}", last_opened, kManifest,
           error.what());
  }
}

void Checkpoint::verify() {
  const std::string text = manifest_text(folder_);
  manifest_ = parse_manifest(text);
  if (!matches_its_checksum(text)) fail("{} does not match its checksum", kManifest);
  manifest_.erase("checksum");
  for (const auto& [name, hash] : manifest_.at("files").items()) {
    if (name.find('/') != std::string::npos) fail("it lists a file outside itself, {}", name);
    if (hash != hash_of_file(folder_ / name)) fail("{} does not match its checksum", name);
  }
}

Checkpoint Checkpoint::unchecked(fs::path folder) {
  Checkpoint checkpoint;
  checkpoint.folder_ = std::move(folder);
  checkpoint.manifest_ = parse_manifest(manifest_text(checkpoint.folder_));
  migrate_stored_config(checkpoint.manifest_["config"]);
  return checkpoint;
}

Json Checkpoint::peek(const fs::path& folder) {
  try {
    return parse_manifest(manifest_text(folder));
  } catch (const th::Error&) {
    return {};
  }
}

void Checkpoint::check_fit(const Json& entries) {
  const std::string broken = th::broken_json_limit(json_text(entries, 1) + "\n");
  if (broken.empty()) return;
  refuse("a checkpoint's manifest, which holds the config, could not be read back: it {}", broken);
}

void Checkpoint::write_manifest(const fs::path& folder, const Json& entries, const Json& hashes) {
  auto files = hashes.get<std::map<std::string, std::string>>();
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!files.contains(name)) files[name] = hash_of_file(entry);
  }
  const bool has_frozen = !tensor_files_in(files, kFrozen).empty();
  Json manifest{{"format", has_frozen ? kFormat : 1}};
  manifest.update(entries);
  manifest["files"] = files;
  const std::string checksum = hash_of(json_text(manifest));
  manifest["checksum"] = checksum;
  check_fit(manifest);
  File::create(folder / kManifest).write(json_text(manifest, 1) + "\n");
}

std::string Checkpoint::tensor_file(const std::string& stem, size_t index, size_t count) {
  return count == 1 ? stem + ".safetensors"
                    : fmt::format("{}-{:05}-of-{:05}.safetensors", stem, index + 1, count);
}

Json Checkpoint::tensor_files_in(const Json& files, const std::string& stem) {
  Json found = Json::object();
  for (const auto& [name, hash] : files.items()) {
    if (name.starts_with(stem) && name.ends_with(".safetensors")) found[name] = hash;
  }
  return found;
}

Json Checkpoint::tensor_files(const std::string& stem) const {
  Json found = tensor_files_in(manifest_.at("files"), stem);
  if (!found.empty() && (stem == kModel || stem == kAverage)) {
    found.update(tensor_files_in(manifest_.at("files"), kFrozen));
  }
  return found;
}

SavedTensors Checkpoint::tensors(const std::string& stem) const {
  const Json files = tensor_files(stem);
  if (files.empty()) refuse("the checkpoint {} has no {}", folder_, tensor_file(stem, 0, 1));
  std::vector<fs::path> paths;
  for (const auto& [name, hash] : files.items()) paths.push_back(folder_ / name);
  return SavedTensors(paths);
}

}  // namespace trainhost
