#include "common/text_file.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <span>
#include <trainhost/error.hpp>

namespace common {
namespace {

using textio::kChunkBytes;
using textio::Stream;
using textio::StreamError;

// The base of gzip's and zstd's streams. Concatenated archives are read as one.
class Decompressor : public textio::ByteStream {
 public:
  explicit Decompressor(Stream source) : source_(std::move(source)) {}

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

// A zstd file may open with a frame to skip, as those that pzstd writes do.
bool is_zstd(std::string_view start) {
  return start.starts_with("\x28\xB5\x2F\xFD") ||
         (start.size() >= 4 && (start[0] & 0xF0) == 0x50 && start.substr(1, 3) == "\x2A\x4D\x18");
}

Stream decompressed(Stream file) {
  std::string start;
  while (start.size() < 8 && file->append_to(start)) {
  }
  Stream whole = textio::from_memory(start, std::move(file));
  if (start.starts_with("\x1F\x8B")) return std::make_unique<Gzip>(std::move(whole));
  if (is_zstd(start)) return std::make_unique<Zstd>(std::move(whole));
  if (start.starts_with("PK\3\4") || start.starts_with("\3757zXZ") ||
      (start.starts_with("BZh") && start.find("1AY&") == 4)) {
    throw StreamError(
        "this is a zip, xz or bzip2 archive; unpack it, or use gzip or zstd. Save a workbook as "
        "CSV UTF-8");
  }
  return whole;
}

}  // namespace

Stream open_unpacked(const std::string& path) {
  try {
    return decompressed(textio::open_file(path));
  } catch (const StreamError& error) {
    throw th::InputError(path + ": " + error.what());
  }
}

}  // namespace common
