#pragma once

#include "tools/download/blob.hpp"
#include "tools/download/http.hpp"

namespace download {

// One revision of a model on the Hub, and its place in the cache that huggingface_hub keeps too:
//
//   models--ORG--NAME/refs/REVISION             the commit
//                     blobs/ETAG                the contents
//                     snapshots/COMMIT/FILE     links to them
//                     .no_exist/COMMIT/FILE     files known to be absent
class Repository {
 public:
  // ORG/NAME, or ORG/NAME@REVISION. It asks the Hub for the revision's commit, unless it is
  // offline.
  explicit Repository(const std::string& address);

  fs::path snapshot() const { return folder_ / "snapshots" / commit_; }
  // Puts the file into the snapshot. Returns false if the model has none.
  bool fetch(const std::string& file) const;
  void require(const std::string& file) const;
  // Has the revision point at the snapshot, once that is complete.
  void remember() const;

 private:
  std::string url_of(const std::string& revision, const std::string& file) const;
  void check(const Response& response, const std::string& file) const;
  trainhost::File lock(const std::string& name) const;
  void go_offline(const std::string& reason);

  std::string name_;
  std::string revision_;
  std::string token_;
  fs::path folder_;
  std::string commit_;
  // Empty while it is online.
  std::string why_offline_;
};

}  // namespace download
