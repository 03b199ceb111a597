#include "tools/download/repository.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace download {
namespace {

using trainhost::File;
using trainhost::refuse;

std::string variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? fallback : value;
}

bool is_on(const char* name) {
  std::string value = variable(name);
  std::ranges::transform(value, value.begin(), [](unsigned char c) { return std::tolower(c); });
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

fs::path home() {
  const fs::path caches = variable("XDG_CACHE_HOME", "~/.cache");
  return trainhost::resolve_path(".", variable("HF_HOME", caches / "huggingface"));
}

std::string first_word_of(const fs::path& path) {
  const std::string text = fs::is_regular_file(path) ? trainhost::read_file(path) : "";
  return text.substr(0, text.find_first_of(" \r\n"));
}

// What the user and the server say goes into paths and URLs.
bool is_safe_name(std::string name) {
  const bool is_hidden = name.starts_with('.');
  std::erase(name, '.');
  return !is_hidden && !name.empty() && trainhost::is_plain_name(name);
}

}  // namespace

Repository::Repository(const std::string& address)
    : name_(address.substr(0, address.find('@'))),
      revision_(name_ == address ? "main" : address.substr(name_.size() + 1)),
      token_(variable("HF_TOKEN", first_word_of(variable("HF_TOKEN_PATH", home() / "token")))) {
  const std::vector<std::string> parts = trainhost::split(name_, '/');
  const std::vector<std::string> reference = trainhost::split(revision_, '/');  // As in refs/pr/1.
  if (parts.empty() || parts.size() > 2 || !std::ranges::all_of(parts, is_safe_name) ||
      reference.empty() || revision_.starts_with('/') ||
      !std::ranges::all_of(reference, is_safe_name)) {
    refuse("'{}' is not of the form ORG/NAME or ORG/NAME@REVISION", trainhost::one_line(address));
  }
  folder_ = trainhost::resolve_path(".", variable("HF_HUB_CACHE", home() / "hub")) /
            fmt::format("models--{}", fmt::join(parts, "--"));
  if (is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE")) {
    go_offline("offline mode is on (HF_HUB_OFFLINE)");
    return;
  }
  try {
    const Response response = head(url_of(revision_, "config.json"), token_);
    check(response, "config.json");
    commit_ = response.header("x-repo-commit");
    if (!is_safe_name(commit_)) throw NetworkError("its answer names no commit");
  } catch (const NetworkError& error) {
    go_offline(fmt::format("the Hub cannot be reached ({})", error.what()));
    fmt::print(stderr, "warning: {}, so {} is taken from the cache\n", why_offline_, name_);
  }
}

void Repository::go_offline(const std::string& reason) {
  why_offline_ = reason;
  commit_ = first_word_of(folder_ / "refs" / revision_);
  if (commit_.empty()) commit_ = revision_;
  require("config.json");
}

std::string Repository::url_of(const std::string& revision, const std::string& file) const {
  std::string endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
  if (endpoint.ends_with('/')) endpoint.pop_back();
  return fmt::format("{}/{}/resolve/{}/{}", endpoint, name_,
                     fmt::join(trainhost::split(revision, '/'), "%2F"), file);
}

void Repository::check(const Response& response, const std::string& file) const {
  if (response.status == 401 || response.status == 403) {
    refuse(
        "the Hub refuses {} (HTTP status {}). Check its name; if it is private or gated, set "
        "HF_TOKEN to a token that may read it.",
        name_, response.status);
  }
  if (response.status == 404) refuse("the Hub has no {} of {} at '{}'", file, name_, revision_);
  if (response.status >= 400) throw NetworkError(fmt::format("HTTP status {}", response.status));
}

bool Repository::fetch(const std::string& file) const {
  if (!is_safe_name(file))
    refuse("{} lists the file '{}', which is not beside its config", name_,
           trainhost::one_line(file));
  const fs::path link = snapshot() / file;
  const fs::path absence = folder_ / ".no_exist" / commit_ / file;
  if (fs::exists(link)) return true;
  if (!why_offline_.empty() || fs::exists(absence)) return false;

  Remote remote{file, url_of(commit_, file), token_};
  const Response response = head(remote.url, token_);
  if (response.status == 404) {
    fs::create_directories(absence.parent_path());
    File::create(absence);
    return false;
  }
  check(response, file);
  // A large file is elsewhere, and the redirect describes it.
  const bool is_linked = response.headers.contains("x-linked-size");
  remote.size = std::strtoull(
      response.header(is_linked ? "x-linked-size" : "content-length").c_str(), nullptr, 10);
  remote.etag =
      response.header(response.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (remote.etag.starts_with("W/")) remote.etag.erase(0, 2);
  std::erase(remote.etag, '"');
  if (!is_safe_name(remote.etag) || remote.size == 0)
    throw NetworkError(fmt::format("its answer does not describe {}", file));

  const fs::path blob = folder_ / "blobs" / remote.etag;
  for (const fs::path& each : {blob.parent_path(), snapshot()}) fs::create_directories(each);
  const File held = lock(remote.etag);
  if (!fs::exists(blob)) fetch_blob(remote, blob);
  if (fs::exists(link)) return true;
  fs::remove(link);  // It may dangle.
  fs::create_symlink(blob.lexically_relative(snapshot()), link);
  return true;
}

File Repository::lock(const std::string& name) const {
  const fs::path locks = folder_.parent_path() / ".locks" / folder_.filename();
  fs::create_directories(locks);
  File file = File::for_locking(locks / (name + ".lock"));
  file.lock();
  return file;
}

void Repository::require(const std::string& file) const {
  if (fetch(file)) return;
  if (why_offline_.empty()) refuse("{} has no {}", name_, file);
  refuse("{}, and {} of {} is not in {}", why_offline_, file, name_, folder_.parent_path());
}

void Repository::remember() const {
  const fs::path reference = folder_ / "refs" / revision_;
  if (revision_ == commit_ || first_word_of(reference) == commit_) return;
  fs::create_directories(reference.parent_path());
  const File held = lock("refs");
  trainhost::write_atomically(reference, commit_);
}

}  // namespace download
