#pragma once

#include <optional>

#include "common/http/client.hpp"
#include "tools/download/settings.hpp"

namespace download {

// Nothing can be downloaded for now, so a cached copy should be used if there is one.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Whether a name that the user or the server gave may become part of a path or a URL.
bool is_safe_name(std::string name);

// What the Hub says about a file at a revision.
struct FileInfo {
  std::string name;
  bool exists = false;
  // Empty for an absent file, unless the Hub itself says so and not just some server on the way.
  std::string commit{};
  // For a large file, its SHA-256.
  std::string etag{};
  std::optional<uint64_t> size{};
};

// One model on the Hub. Failed requests are repeated as huggingface_hub repeats them.
class Hub {
 public:
  Hub(const Settings& settings, std::string model);

  // The commit that a branch or tag names.
  std::string resolve(const std::string& revision, bool may_retry);
  FileInfo describe(const std::string& revision, const std::string& file, bool may_retry = true);
  // Downloads the rest of the file, after the bytes that `target` already has.
  void download(const FileInfo& info, const trainhost::File& target);

 private:
  std::string url_of(const std::string& revision, const std::string& file) const;
  [[noreturn]] void throw_refusal(const http::Response& response) const;

  const Settings& settings_;
  std::string model_;
  http::Client metadata_client_;
  http::Client download_client_;
};

}  // namespace download
