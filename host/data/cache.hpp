#pragma once

#include "host/support/files.hpp"
#include "host/support/json.hpp"

namespace trainhost {

// Results that are slow to work out, kept on disk under a hash of all that they depend on. Runs may
// share it, also at the same time, and it may be deleted between them. An entry is checked against
// its files' hashes before each use, and made again if it is damaged.
class Cache {
 public:
  // An empty path means the user's cache folder.
  explicit Cache(fs::path root);

  // The folder for `key`, which `fill` writes if there is none yet.
  fs::path folder(const Json& key, const std::function<void(const fs::path&)>& fill) const;
  Json value(const Json& key, const std::function<Json()>& compute) const;

  // The hash of a file's contents. A large file is read again only if it was touched.
  std::string content_hash(const fs::path& path) const;

 private:
  bool is_whole(const fs::path& entry) const;

  fs::path root_;
};

}  // namespace trainhost
