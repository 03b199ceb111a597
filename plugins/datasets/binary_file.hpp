#pragma once

#include <fmt/format.h>

#include <bit>
#include <filesystem>
#include <fstream>
#include <trainhost/error.hpp>

static_assert(std::endian::native == std::endian::little);

// A file of little-endian numbers. Every error message starts with its path.
class BinaryFile {
 public:
  explicit BinaryFile(std::string path) : path_(std::move(path)), stream_(path_, std::ios::binary) {
    std::error_code error;
    size_ = std::filesystem::file_size(path_, error);
    if (error || !stream_) refuse("cannot read the file");
  }

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }

  std::string bytes(uint64_t offset, uint64_t count) {
    if (offset > size_ || count > size_ - offset) {
      refuse(fmt::format("the file is cut short: it ends after {} bytes", size_));
    }
    std::string found(count, '\0');
    // Seeking empties the stream's buffer.
    if (offset != position_) stream_.seekg(static_cast<std::streamoff>(offset));
    if (!stream_.read(found.data(), std::ssize(found))) {
      refuse(fmt::format("cannot read from byte {} on", offset));
    }
    position_ = offset + count;
    return found;
  }

  template <class Number>
  Number number(uint64_t offset) {
    Number found{};
    memcpy(&found, bytes(offset, sizeof(Number)).data(), sizeof(Number));
    return found;
  }

  bool starts_with(std::string_view mark) {
    return size_ >= mark.size() && bytes(0, mark.size()) == mark;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw th::InputError(fmt::format("{}: {}", path_, cause));
  }

 private:
  std::string path_;
  std::ifstream stream_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
};
