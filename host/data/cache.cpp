#include "host/data/cache.hpp"

#include <sys/stat.h>

#include "host/support/error.hpp"
#include "host/support/hash.hpp"

namespace trainhost {
namespace {

// Raise it when the layout or meaning of any entry changes.
constexpr int kVersion = 2;
constexpr const char* kSeal = "sizes.json";

fs::path users_cache() {
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && *xdg != '\0') return fs::path(xdg) / "trainhost/tokens";
  if (const char* home = std::getenv("HOME")) return fs::path(home) / ".cache/trainhost/tokens";
  return fs::absolute(".cache/trainhost/tokens");
}

std::string sizes_in(const fs::path& folder) {
  nlohmann::json sizes;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() != kSeal) sizes[entry.path().filename()] = entry.file_size();
  }
  return sizes.dump();
}

// Cleaners of old files may have taken a part of it.
bool is_whole(const fs::path& folder) {
  return fs::exists(folder / kSeal) && read_file(folder / kSeal) == sizes_in(folder);
}

}  // namespace

Cache::Cache(fs::path root) : root_(root.empty() ? users_cache() : std::move(root)) {}

fs::path Cache::folder(const Json& key, const std::function<void(const fs::path&)>& fill) const {
  fs::path path = root_ / hash_of(json_text({kVersion, key}));
  if (is_whole(path)) return path;
  std::error_code error;
  fs::create_directories(root_, error);
  if (error) refuse("cannot make the cache {}: {}. Set run.cache_dir.", root_, error.message());

  const File lock = File::for_locking(path.string() + ".lock");
  lock.lock();
  if (is_whole(path)) return path;
  write_folder_atomically(path, [&](const fs::path& draft) {
    fill(draft);
    const std::string sizes = sizes_in(draft);
    File::create(draft / kSeal).write(sizes);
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
