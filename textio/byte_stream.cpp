#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <textio/byte_stream.hpp>
#include <trainhost/error.hpp>
#include <utility>

namespace textio {
namespace {

std::string system_cause() { return std::generic_category().message(errno); }

class Descriptor : public ByteStream {
 public:
  Descriptor(int descriptor, bool is_owned) : descriptor_(descriptor), is_owned_(is_owned) {}
  ~Descriptor() override {
    if (is_owned_) close(descriptor_);
  }

  bool append_to(std::string& bytes) override {
    if (has_ended_) return false;
    const ssize_t size = TEMP_FAILURE_RETRY(read(descriptor_, chunk_.data(), chunk_.size()));
    if (size < 0) throw StreamError(system_cause());
    bytes.append(chunk_.data(), size);
    has_ended_ = size == 0;
    return !has_ended_;
  }

 private:
  int descriptor_;
  bool is_owned_;
  // A terminal reports the end only once, and then waits for more.
  bool has_ended_ = false;
  std::array<char, kChunkBytes> chunk_{};
};

class Memory : public ByteStream {
 public:
  Memory(std::string bytes, Stream rest) : bytes_(std::move(bytes)), rest_(std::move(rest)) {}

  bool append_to(std::string& bytes) override {
    if (bytes_.empty()) return rest_ && rest_->append_to(bytes);
    bytes += std::exchange(bytes_, {});
    return true;
  }

 private:
  std::string bytes_;
  Stream rest_;
};

}  // namespace

Stream open_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw th::InputError(fmt::format("{}: {}", path, system_cause()));
  return std::make_unique<Descriptor>(descriptor, true);
}

Stream standard_input() { return std::make_unique<Descriptor>(STDIN_FILENO, false); }

Stream from_memory(std::string bytes, Stream rest) {
  return std::make_unique<Memory>(std::move(bytes), std::move(rest));
}

}  // namespace textio
