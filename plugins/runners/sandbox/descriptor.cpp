#include "runners/sandbox/descriptor.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "runners/wire.hpp"

namespace runners {
namespace {

constexpr uint32_t kMaxMessageBytes = 1U << 30U;

template <class Call>
ssize_t uninterrupted(Call call) {
  ssize_t result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

bool receive_exactly(const Descriptor& socket, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = uninterrupted(
        [&] { return recv(socket.number(), static_cast<char*>(data) + done, size - done, 0); });
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

int checked(long result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return static_cast<int>(result);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::pair<Descriptor, Descriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto write_some = [&] { return write(file.number(), bytes.data(), bytes.size()); };
    bytes.remove_prefix(checked(uninterrupted(write_some), "cannot write a file"));
  }
}

bool read_some(const Descriptor& file, std::string& bytes) {
  char buffer[1 << 16];
  const ssize_t count = uninterrupted([&] { return read(file.number(), buffer, sizeof(buffer)); });
  if (count > 0) bytes.append(buffer, count);
  return count > 0;
}

std::string contents_of(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  while (read_some(file, bytes)) {
  }
  return bytes;
}

void send_message(const Descriptor& socket, std::string_view message) {
  const std::string framed = wire::pack(static_cast<uint32_t>(message.size())).append(message);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t count = uninterrupted(
        [&] { return send(socket.number(), rest.data(), rest.size(), MSG_NOSIGNAL); });
    if (count < 0) return;
    rest.remove_prefix(count);
  }
}

std::optional<std::string> receive_message(const Descriptor& socket) {
  uint32_t size = 0;
  if (!receive_exactly(socket, &size, sizeof(size)) || size > kMaxMessageBytes) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_exactly(socket, message.data(), size)) return std::nullopt;
  return message;
}

}  // namespace runners
