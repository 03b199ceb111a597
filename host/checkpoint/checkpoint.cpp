#include "host/checkpoint/checkpoint.hpp"

#include "host/support/error.hpp"
#include "host/support/hash.hpp"

namespace trainhost {

Checkpoint::Checkpoint(fs::path folder) : folder_(std::move(folder)) {
  try {
    verify();
  } catch (const std::exception& error) {
    throw Damaged(fmt::format("the checkpoint {} is damaged: {}", folder_, error.what()));
  }
  if (manifest_.at("format") > kFormat) {
    refuse("{} has the format {}, and this trainhost reads up to {}. Use a newer trainhost.",
           folder_, manifest_.at("format").dump(), kFormat);
  }
}

void Checkpoint::verify() {
  manifest_ = Json::parse(read(kManifest), nullptr, false);
  if (!manifest_.is_object()) fail("{} is not JSON", kManifest);
  const Json checksum = member(manifest_, "checksum");
  manifest_.erase("checksum");
  if (checksum != hash_of(json_text(manifest_))) fail("{} does not match its checksum", kManifest);
  for (const auto& [name, hash] : manifest_.at("files").items()) {
    if (name.find('/') != std::string::npos) fail("it lists a file outside itself, {}", name);
    if (hash != hash_of_file(folder_ / name)) fail("{} does not match its checksum", name);
  }
}

void Checkpoint::write(const fs::path& folder, const std::function<Json(const fs::path&)>& fill) {
  write_folder_atomically(folder, [&](const fs::path& draft) {
    Json manifest{{"format", kFormat}};
    manifest.update(fill(draft));
    std::map<std::string, std::string> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(draft)) {
      files[entry.path().filename()] = hash_of_file(entry);
    }
    manifest["files"] = files;
    // The checksum is of what a reader will parse, which differs where a number is not finite.
    manifest = Json::parse(json_text(manifest));
    const std::string checksum = hash_of(json_text(manifest));
    manifest["checksum"] = checksum;
    File::create(draft / kManifest).write(json_text(manifest, 1) + "\n");
  });
}

}  // namespace trainhost
