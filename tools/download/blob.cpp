#include "tools/download/blob.hpp"

#include <openssl/evp.h>
#include <unistd.h>

#include <chrono>

#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "tools/download/http.hpp"

namespace download {
namespace {

using trainhost::File;

std::string sha256_of(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  EVP_DigestInit(context.get(), EVP_sha256());
  const File file = File::open(path);
  std::vector<char> block(size_t{1} << 20U);
  for (uint64_t offset = 0, size = file.size(); offset < size; offset += block.size()) {
    block.resize(std::min<uint64_t>(block.size(), size - offset));
    file.read(offset, block.data(), block.size());
    EVP_DigestUpdate(context.get(), block.data(), block.size());
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// One line that is redrawn on a terminal, and elsewhere a line now and then.
class Progress {
 public:
  explicit Progress(const Remote& remote) : remote_(remote) {}

  void show(uint64_t done) {
    const auto now = std::chrono::steady_clock::now();
    const bool is_over = done == remote_.size;
    if (!is_over && now < next_) return;
    next_ = now + std::chrono::milliseconds(is_terminal_ ? 100 : 10000);
    fmt::print(stderr, "{}downloading {}: {} of {}{}", is_terminal_ ? "\r\033[K" : "", remote_.name,
               trainhost::as_bytes(static_cast<double>(done)),
               trainhost::as_bytes(static_cast<double>(remote_.size)),
               is_terminal_ && !is_over ? "" : "\n");
  }

 private:
  const Remote& remote_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point next_;
};

void extend(const Remote& remote, const File& file) {
  Progress progress(remote);
  const Response response =
      get(remote.url, remote.token, file.size(), [&](uint64_t place, std::string_view piece) {
        if (place == 0) fs::resize_file(file.path(), 0);
        file.write(piece);
        progress.show(place + piece.size());
      });
  if (response.status / 100 != 2)
    throw NetworkError(fmt::format("HTTP status {}", response.status));
  if (file.size() < remote.size) throw NetworkError("the file ended early");
}

}  // namespace

void fetch_blob(const Remote& remote, const fs::path& path) {
  constexpr int kFruitlessTries = 3;
  const File file = File::for_appending(path.string() + ".incomplete");
  uint64_t furthest = file.size();
  for (int fruitless = 0; file.size() < remote.size;) {
    try {
      extend(remote, file);
    } catch (const NetworkError& error) {
      fruitless = file.size() > furthest ? 0 : fruitless + 1;
      furthest = std::max(furthest, file.size());
      if (fruitless < kFruitlessTries) continue;
      trainhost::refuse("the download of {} broke off: {}. The same command goes on from there.",
                        remote.name, error.what());
    }
  }
  constexpr size_t kSha256Digits = 64;
  if (file.size() != remote.size ||
      (remote.etag.size() == kSha256Digits && sha256_of(file.path()) != remote.etag)) {
    fs::remove(file.path());
    trainhost::refuse("{} arrived damaged, and was removed. Try again.", remote.name);
  }
  file.sync();
  fs::rename(file.path(), path);
}

}  // namespace download
