#pragma once

#include "tools/download/hub.hpp"

namespace download {

// A model's folder in the cache that huggingface_hub keeps too, and locks in the same way:
//
//   models--ORG--NAME/refs/REVISION             the commit
//                     blobs/ETAG                the contents
//                     snapshots/COMMIT/FILE     links to them
//                     .no_exist/COMMIT/FILE     files known to be absent
//
// In a read-only cache, refs and absences are not recorded.
class Cache {
 public:
  Cache(const Settings& settings, const std::string& model);

  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

  // Empty if the revision has not been downloaded.
  std::string commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  bool is_known_absent(const std::string& commit, const std::string& file) const;
  void record_absence(const FileInfo& info) const;

  // Puts a file into its commit's snapshot. Unless its contents are there already, `download`
  // completes blobs/ETAG.incomplete, which holds what an earlier try received.
  void add(const FileInfo& info, const std::function<void(const trainhost::File&)>& download) const;

 private:
  fs::path locks() const { return folder_.parent_path() / ".locks" / folder_.filename(); }
  trainhost::File lock(const std::string& name) const;
  void link(const fs::path& blob, const fs::path& name) const;

  fs::path folder_;
  bool uses_symlinks_;
};

}  // namespace download
