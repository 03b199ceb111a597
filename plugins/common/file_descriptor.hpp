#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace common {

// Throws a std::system_error if a system call returned -1.
int check_syscall(long result, const char* what);

// An open file descriptor, or -1.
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

// The end to read comes first.
std::pair<FileDescriptor, FileDescriptor> make_pipe();
std::pair<FileDescriptor, FileDescriptor> make_socket_pair();

void write_all(const FileDescriptor& file, std::string_view bytes);
// Appends what one read gives. False at the end of the file.
bool read_some(const FileDescriptor& file, std::string& bytes);
// Empty if it cannot be read.
std::string read_file_or_empty(const std::string& path);

// On a socket, a message is its length in four bytes, lowest first, and then itself. If the other
// end is closed, sending does nothing, and receiving gives nothing.
void send_message(const FileDescriptor& socket, std::string_view message);
std::optional<std::string> receive_message(const FileDescriptor& socket);

}  // namespace common
