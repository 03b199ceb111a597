#include "tools/download/hub.hpp"

#include <unistd.h>

#include <chrono>
#include <thread>

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace download {
namespace {

constexpr int kMaxRetries = 5;
constexpr double kLongestBackoffSeconds = 8;
constexpr double kLongestRateLimitSeconds = 600;

// The Hub's own header reads like `"resolvers";r=0;t=55`: no requests remain for 55 seconds.
double seconds_asked_for(const http::Response& response) {
  std::string limit = response.header("ratelimit");
  std::erase(limit, ' ');
  constexpr std::string_view kExhausted = ";r=0;t=";
  const size_t at = limit.find(kExhausted);
  if (response.status != 429 || at == std::string::npos) return response.retry_after_seconds;
  return std::strtod(limit.c_str() + at + kExhausted.size(), nullptr);
}

// Counts failures in a row, and waits after each: 1, 2, 4, 8 and 8 seconds, or as the server asks.
class Backoff {
 public:
  explicit Backoff(int retries) : left_(retries) {}

  // Throws Unavailable once the retries are used up.
  void wait(const std::string& failure, double asked_seconds = 0) {
    if (asked_seconds > kLongestRateLimitSeconds) {
      throw Unavailable(fmt::format("the Hub takes no more requests for {} ({})",
                                    trainhost::as_duration(asked_seconds), failure));
    }
    if (left_-- == 0) throw Unavailable(fmt::format("the Hub cannot be reached ({})", failure));
    const double seconds = asked_seconds > 0 ? asked_seconds + 1 : next_seconds_;
    next_seconds_ = std::min(2 * next_seconds_, kLongestBackoffSeconds);
    fmt::print(stderr, "{}; trying again in {} s\n", failure, seconds);
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }

  void wait(const http::Response& response) {
    wait(fmt::format("HTTP status {}", response.status), seconds_asked_for(response));
  }

 private:
  int left_;
  double next_seconds_ = 1;
};

// Shows a download's progress: one redrawn line on a terminal, and else a line every ten seconds.
class Progress {
 public:
  explicit Progress(const FileInfo& info) : info_(info) {}

  void show(uint64_t done) {
    const auto now = std::chrono::steady_clock::now();
    const bool is_over = done == info_.size;
    if (!is_over && now < next_) return;
    next_ = now + std::chrono::milliseconds(is_terminal_ ? 100 : 10000);
    const auto bytes = [](uint64_t size) { return trainhost::as_bytes(static_cast<double>(size)); };
    fmt::print(stderr, "{}downloading {}: {}{}{}", is_terminal_ ? "\r\033[K" : "", info_.name,
               bytes(done), info_.size ? " of " + bytes(*info_.size) : "",
               is_terminal_ && !is_over ? "" : "\n");
  }

 private:
  const FileInfo& info_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point next_;
};

// A large file is on another server, and the Hub's redirect to it carries its metadata, so that
// redirect is not followed.
bool should_follow_for_metadata(const http::Response& redirect, bool is_same_origin) {
  return !redirect.headers.contains("x-linked-etag") &&
         (is_same_origin || !redirect.headers.contains("x-repo-commit"));
}

FileInfo info_in(const http::Response& response, const std::string& file) {
  FileInfo info{file, true, response.header("x-repo-commit"), response.header("x-linked-etag")};
  if (info.etag.empty()) info.etag = response.header("etag");
  if (info.etag.starts_with("W/")) info.etag.erase(0, 2);
  std::erase(info.etag, '"');
  std::string size = response.header("x-linked-size");
  if (size.empty() && response.is_success()) size = response.header("content-length");
  if (!size.empty()) info.size = std::strtoull(size.c_str(), nullptr, 10);
  return info;
}

}  // namespace

bool is_safe_name(std::string name) {
  const bool is_hidden = name.starts_with('.');
  std::erase(name, '.');
  return !is_hidden && !name.empty() && trainhost::is_plain_name(name);
}

Hub::Hub(const Settings& settings, std::string model)
    : settings_(settings),
      model_(std::move(model)),
      metadata_client_({.stall_seconds = settings.metadata_timeout_seconds,
                        .credentials = {.token = settings.token}}),
      download_client_({.stall_seconds = settings.download_timeout_seconds,
                        .credentials = {.token = settings.token}}) {}

std::string Hub::url_of(const std::string& revision, const std::string& file) const {
  if (settings_.is_offline) throw Unavailable("offline mode is on (HF_HUB_OFFLINE)");
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, model_,
                     fmt::join(trainhost::split(revision, '/'), "%2F"), file);
}

void Hub::throw_refusal(const http::Response& response) const {
  const std::string reason = trainhost::one_line(response.header("x-error-message"));
  const bool may_lack_token = response.status == 401 || response.status == 403;
  throw Unavailable(fmt::format(
      "the Hub refuses {} (HTTP status {}{}){}", model_, response.status,
      reason.empty() ? "" : ": " + trainhost::printable(reason),
      may_lack_token
          ? ". Check its name; if it is private or gated, set HF_TOKEN to a token that may read it"
          : ""));
}

std::string Hub::resolve(const std::string& revision, bool may_retry) {
  const FileInfo config = describe(revision, "config.json", may_retry);
  if (config.exists) return config.commit;
  const FileInfo adapter = describe(revision, "adapter_config.json", may_retry);
  if (adapter.exists) return adapter.commit;
  const std::string complaint =
      fmt::format("the Hub has no config.json of {} at '{}'", model_, revision);
  if (config.commit.empty()) throw Unavailable(complaint);
  trainhost::refuse("{}", complaint);
}

FileInfo Hub::describe(const std::string& revision, const std::string& file, bool may_retry) {
  const http::Request request{
      .method = "HEAD", .url = url_of(revision, file), .follows = should_follow_for_metadata};
  http::Response response;
  for (Backoff backoff(may_retry ? kMaxRetries : 0);;) {
    try {
      response = metadata_client_.send(request);
      if (!response.is_transient()) break;
      backoff.wait(response);
    } catch (const http::NetworkError& error) {
      backoff.wait(error.what());
    }
  }
  const std::string error = response.header("x-error-code");
  if (error == "RevisionNotFound") trainhost::refuse("{} has no revision '{}'", model_, revision);
  FileInfo info = info_in(response, file);
  if (response.status == 404) {
    const bool is_certain = error == "EntryNotFound" && is_safe_name(info.commit);
    return {.name = file, .commit = is_certain ? info.commit : ""};
  }
  if (response.status >= 400) throw_refusal(response);
  if (!is_safe_name(info.commit) || !is_safe_name(info.etag)) {
    throw Unavailable(fmt::format(
        "the answer about {} lacks its commit or ETag, so it is not the Hub's. Check HF_ENDPOINT "
        "and any proxy",
        file));
  }
  return info;
}

void Hub::download(const FileInfo& info, const trainhost::File& target) {
  Progress progress(info);
  uint64_t furthest = target.size();
  for (Backoff backoff(kMaxRetries); !info.size || target.size() < *info.size;) {
    http::Request request{.url = url_of(info.commit, info.name),
                          .follows = [](const auto&... /*unused*/) { return true; }};
    if (info.size && target.size() > 0) {
      request.headers.push_back(fmt::format("Range: bytes={}-", target.size()));
    }
    bool is_first_piece = true;
    request.receive = [&](long status, std::string_view piece) {
      // Only 206 continues; any other success is the whole file.
      if (std::exchange(is_first_piece, false) && status != 206) fs::resize_file(target.path(), 0);
      target.write(piece);
      if (settings_.shows_progress) progress.show(target.size());
    };
    std::string failure = "the file ended early";
    try {
      const http::Response response = download_client_.send(request);
      if (response.is_transient()) {
        backoff.wait(response);
        continue;
      }
      if (!response.is_success()) throw_refusal(response);
      if (target.size() >= info.size.value_or(0)) return;
    } catch (const http::NetworkError& error) {
      failure = error.what();
    }
    if (target.size() > furthest) {
      furthest = target.size();
      backoff = Backoff(kMaxRetries);
    } else {
      backoff.wait(fmt::format("the download of {} broke off: {}", info.name, failure));
    }
  }
}

}  // namespace download
