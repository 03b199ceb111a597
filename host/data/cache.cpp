#include "host/data/cache.hpp"

#include <sys/stat.h>

#include "host/support/hash.hpp"
#include "host/support/messages.hpp"

namespace trainhost {
namespace {

// Raise it when the layout or meaning of any entry changes.
constexpr int kVersion = 3;
constexpr const char* kHashes = "hashes.json";

fs::path users_cache() {
  const fs::path cache = user_folder("XDG_CACHE_HOME", ".cache");
  return (cache.empty() ? fs::absolute(".cache/trainhost") : cache) / "tokens";
}

std::string hashes_in(const fs::path& folder,
                      const std::function<std::string(const fs::path&)>& hash) {
  nlohmann::json hashes;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() != kHashes) hashes[entry.path().filename()] = hash(entry);
  }
  return hashes.dump();
}

}  // namespace

Cache::Cache(fs::path root) : root_(root.empty() ? users_cache() : std::move(root)) {}

bool Cache::is_whole(const fs::path& entry) const {
  try {
    return fs::exists(entry / kHashes) &&
           read_file(entry / kHashes) ==
               hashes_in(entry, std::bind_front(&Cache::content_hash, this));
  } catch (const std::exception&) {
    return false;  // A file cannot be read, or another process is replacing the entry.
  }
}

fs::path Cache::folder(const Json& key, const std::function<void(const fs::path&)>& fill) const {
  fs::path path = root_ / hash_of(json_text({kVersion, key}));
  if (is_whole(path)) return path;
  std::error_code error;
  fs::create_directories(root_, error);
  if (error) refuse("cannot make the cache {}: {}. Set run.cache_dir.", root_, error.message());

  const File lock = File::for_locking(path.string() + ".lock");
  if (!lock.try_lock()) {
    explain_if_slow("another process to fill the token cache", [&] { lock.lock(); });
  }
  if (is_whole(path)) return path;
  if (fs::exists(path)) note("the token cache's entry {} is damaged, and is made again", path);
  write_folder_atomically(path, [&](const fs::path& draft) {
    fill(draft);
    const std::string hashes = hashes_in(draft, hash_of_file);
    File::create(draft / kHashes).write(hashes);
  });
  return path;
}

Json Cache::value(const Json& key, const std::function<Json()>& compute) const {
  const auto fill = [&](const fs::path& draft) {
    File::create(draft / "value.json").write(json_text(compute()));
  };
  return Json::parse(read_file(folder(key, fill) / "value.json"));
}

std::string Cache::content_hash(const fs::path& path) const {
  constexpr off_t kLarge = off_t{64} << 20U;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || status.st_size < kLarge) return hash_of_file(path);
  const Json key{"content",     path.string(),         status.st_size,
                 status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  return value(key, [&] { return hash_of_file(path); });
}

}  // namespace trainhost
