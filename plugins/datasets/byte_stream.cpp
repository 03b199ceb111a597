#include "datasets/byte_stream.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <span>
#include <system_error>
#include <utility>

#include "tokenizers/unicode.hpp"

namespace datasets {
namespace {

using namespace std::string_view_literals;
using Stream = std::unique_ptr<ByteStream>;

constexpr size_t kChunkBytes = size_t{1} << 16;

class File : public ByteStream {
 public:
  explicit File(const std::string& path) : file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
    if (!file_) throw StreamError(std::generic_category().message(errno));
  }

  bool append_to(std::string& bytes) override {
    const size_t size = std::fread(chunk_.data(), 1, chunk_.size(), file_.get());
    if (std::ferror(file_.get()) != 0) throw StreamError(std::generic_category().message(errno));
    bytes.append(chunk_.data(), size);
    return size > 0;
  }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  std::array<char, kChunkBytes> chunk_{};
};

// Shows the start of a stream without using it up.
class Peeked : public ByteStream {
 public:
  explicit Peeked(Stream source) : source_(std::move(source)) {
    while (start_.size() < 8 && source_->append_to(start_)) {
    }
  }

  std::string_view start() const { return start_; }

  bool append_to(std::string& bytes) override {
    if (start_.empty()) return source_->append_to(bytes);
    bytes += std::exchange(start_, {});
    return true;
  }

 private:
  Stream source_;
  std::string start_;
};

// Archives that were joined end to end read as one.
class Decompressor : public ByteStream {
 public:
  explicit Decompressor(Stream source) : source_(std::move(source)) {}
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  bool append_to(std::string& bytes) override {
    while (true) {
      if (pending_.empty()) {
        input_.clear();
        source_->append_to(input_);
        pending_ = input_;
      }
      const bool exhausted = pending_.empty();
      if (exhausted && at_archive_end_) return false;
      const Progress progress = decompress(pending_, chunk_);
      pending_.remove_prefix(progress.read);
      at_archive_end_ = progress.at_archive_end;
      bytes.append(chunk_.data(), progress.written);
      if (progress.written > 0) return true;
      if (exhausted && !at_archive_end_) {
        throw StreamError("the archive is cut short; copy or download it again");
      }
    }
  }

 protected:
  struct Progress {
    size_t read;
    size_t written;
    bool at_archive_end;
  };

  virtual Progress decompress(std::string_view input, std::span<char> output) = 0;

  [[noreturn]] static void damaged(const char* cause) {
    throw StreamError(std::string("the archive is damaged: ") + cause);
  }

 private:
  Stream source_;
  std::string input_;
  std::string_view pending_;
  bool at_archive_end_ = false;
  std::array<char, kChunkBytes> chunk_{};
};

class Gzip : public Decompressor {
 public:
  explicit Gzip(Stream source) : Decompressor(std::move(source)) {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&state_, MAX_WBITS + kGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&state_); }

 protected:
  Progress decompress(std::string_view input, std::span<char> output) override {
    state_.next_in = reinterpret_cast<const Bytef*>(input.data());
    state_.avail_in = input.size();
    state_.next_out = reinterpret_cast<Bytef*>(output.data());
    state_.avail_out = output.size();
    const int status = inflate(&state_, Z_NO_FLUSH);
    if (status == Z_STREAM_END) {
      inflateReset(&state_);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      damaged(state_.msg != nullptr ? state_.msg : zError(status));
    }
    return {input.size() - state_.avail_in, output.size() - state_.avail_out,
            status == Z_STREAM_END};
  }

 private:
  z_stream state_{};
};

class Zstd : public Decompressor {
 public:
  explicit Zstd(Stream source) : Decompressor(std::move(source)), state_(ZSTD_createDCtx()) {
    if (state_ == nullptr) throw std::bad_alloc();
    // Large corpora are often packed with --long=31, which the library refuses by default.
    ZSTD_DCtx_setParameter(state_, ZSTD_d_windowLogMax, 31);
  }
  ~Zstd() override { ZSTD_freeDCtx(state_); }

 protected:
  Progress decompress(std::string_view input, std::span<char> output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(state_, &to, &from);
    if (ZSTD_isError(status) != 0) damaged(ZSTD_getErrorName(status));
    return {from.pos, to.pos, status == 0};
  }

 private:
  ZSTD_DCtx* state_;
};

class Utf16 : public ByteStream {
 public:
  Utf16(Stream source, bool big_endian) : source_(std::move(source)), high_(big_endian ? 0 : 1) {}

  bool append_to(std::string& bytes) override {
    const size_t before = bytes.size();
    // Text before a fault is given first, so that the fault is reported with its own line.
    while (!broken_ && bytes.size() == before && source_->append_to(input_)) convert(bytes);
    if (bytes.size() > before) return true;
    if (!input_.empty()) throw StreamError("the file starts as UTF-16, but this is not UTF-16");
    return false;
  }

 private:
  // Leaves an unfinished character in `input_`.
  void convert(std::string& bytes) {
    namespace utf = boost::nowide::utf;
    std::u16string units;
    for (size_t at = 0; at + 1 < input_.size(); at += 2) {
      units += static_cast<char16_t>(static_cast<unsigned char>(input_[at + high_]) << 8 |
                                     static_cast<unsigned char>(input_[at + 1 - high_]));
    }
    auto done = units.cbegin();
    for (auto next = done; next != units.cend(); done = next) {
      const char32_t code = utf::utf_traits<char16_t>::decode(next, units.cend());
      broken_ = code == utf::illegal;
      if (broken_ || code == utf::incomplete) break;
      unicode::append(bytes, code);
    }
    input_.erase(0, 2 * (done - units.cbegin()));
  }

  Stream source_;
  size_t high_;
  std::string input_;
  bool broken_ = false;
};

// A zstd file may open with a frame to skip, as those that pzstd writes do.
bool is_zstd(std::string_view start) {
  return start.starts_with("\x28\xB5\x2F\xFD") ||
         (start.size() >= 4 && (start[0] & 0xF0) == 0x50 && start.substr(1, 3) == "\x2A\x4D\x18");
}

Stream decompressed(Stream source) {
  auto stream = std::make_unique<Peeked>(std::move(source));
  const std::string_view start = stream->start();
  if (start.starts_with("\x1F\x8B")) return std::make_unique<Gzip>(std::move(stream));
  if (is_zstd(start)) return std::make_unique<Zstd>(std::move(stream));
  if (start.starts_with("PK\3\4") || start.starts_with("\3757zXZ") ||
      (start.starts_with("BZh") && start.find("1AY&") == 4)) {
    throw StreamError("this is a zip, xz or bzip2 archive; unpack it, or use gzip or zstd");
  }
  return stream;
}

Stream as_utf8(Stream source) {
  auto stream = std::make_unique<Peeked>(std::move(source));
  const std::string_view start = stream->start();
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
    throw StreamError("the file is UTF-32; save it as UTF-8");
  }
  if (start.starts_with("\xFF\xFE")) return std::make_unique<Utf16>(std::move(stream), false);
  if (start.starts_with("\xFE\xFF")) return std::make_unique<Utf16>(std::move(stream), true);
  // Latin text in UTF-16 is valid UTF-8 too, with a NUL beside every letter.
  if (std::ranges::count(start.substr(0, 8), '\0') >= 3) {
    throw StreamError("the file is binary, or UTF-16 with no byte order mark; save it as UTF-8");
  }
  return stream;
}

}  // namespace

Stream open_text(const std::string& path) {
  return as_utf8(decompressed(std::make_unique<File>(path)));
}

}  // namespace datasets
