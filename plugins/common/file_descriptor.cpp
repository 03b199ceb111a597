#include "common/file_descriptor.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "common/serialize.hpp"

namespace common {
namespace {

constexpr uint32_t kMaxMessageBytes = 1U << 30U;

template <class Call>
ssize_t retry_on_eintr(Call call) {
  ssize_t result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

bool receive_exactly(const FileDescriptor& socket, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = retry_on_eintr(
        [&] { return recv(socket.number(), static_cast<char*>(data) + done, size - done, 0); });
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

int check_syscall(long result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return static_cast<int>(result);
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

std::pair<FileDescriptor, FileDescriptor> make_pipe() {
  std::array<int, 2> ends{};
  check_syscall(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

std::pair<FileDescriptor, FileDescriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  check_syscall(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
                "cannot make a socket");
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

void write_all(const FileDescriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto write_some = [&] { return write(file.number(), bytes.data(), bytes.size()); };
    bytes.remove_prefix(check_syscall(retry_on_eintr(write_some), "cannot write a file"));
  }
}

bool read_some(const FileDescriptor& file, std::string& bytes) {
  char buffer[1 << 16];
  const ssize_t count = retry_on_eintr([&] { return read(file.number(), buffer, sizeof(buffer)); });
  if (count > 0) bytes.append(buffer, count);
  return count > 0;
}

std::string read_file_or_empty(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  while (read_some(file, bytes)) {
  }
  return bytes;
}

void send_message(const FileDescriptor& socket, std::string_view message) {
  const std::string framed = serialize(static_cast<uint32_t>(message.size())).append(message);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t count = retry_on_eintr(
        [&] { return send(socket.number(), rest.data(), rest.size(), MSG_NOSIGNAL); });
    if (count < 0) return;
    rest.remove_prefix(count);
  }
}

std::optional<std::string> receive_message(const FileDescriptor& socket) {
  uint32_t size = 0;
  if (!receive_exactly(socket, &size, sizeof(size)) || size > kMaxMessageBytes) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_exactly(socket, message.data(), size)) return std::nullopt;
  return message;
}

}  // namespace common
