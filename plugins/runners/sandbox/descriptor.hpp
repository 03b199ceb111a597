#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace runners {

// Throws a std::system_error if a system call returned -1.
int checked(long result, const char* what);

// An open file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// The end to read comes first.
std::pair<Descriptor, Descriptor> make_pipe();
std::pair<Descriptor, Descriptor> make_socket_pair();

void write_all(const Descriptor& file, std::string_view bytes);
// Appends what one read gives. False at the end of the file.
bool read_some(const Descriptor& file, std::string& bytes);
// Empty if it cannot be read.
std::string contents_of(const std::string& path);

// On a socket, a message is its length in four bytes, lowest first, and then itself. If the other
// end is closed, sending does nothing, and receiving gives nothing.
void send_message(const Descriptor& socket, std::string_view message);
std::optional<std::string> receive_message(const Descriptor& socket);

}  // namespace runners
