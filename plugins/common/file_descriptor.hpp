#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace common {

// Throws a std::system_error if a system call returned -1.
int check_syscall(long result, const char* what);

// Owns a file descriptor, or holds -1.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// Returns the read end, and then the write end.
std::pair<FileDescriptor, FileDescriptor> make_pipe();
std::pair<FileDescriptor, FileDescriptor> make_socket_pair();

void write_all(const FileDescriptor& file, std::string_view bytes);
// Appends the bytes of one read() call. Returns false at the end of the file, or on an error.
bool read_some(const FileDescriptor& file, std::string& bytes);
// Empty if it cannot be read.
std::string read_file_or_empty(const std::string& path);

// A message on a socket is its length, as four little-endian bytes, and then its bytes. If the
// other end is closed, sending does nothing, and receiving returns nothing.
void send_message(const FileDescriptor& socket, std::string_view message);
std::optional<std::string> receive_message(const FileDescriptor& socket);

}  // namespace common
