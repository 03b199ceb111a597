// The two requests that a download takes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>

namespace download {

// The server could not be reached, or the connection broke.
struct NetworkError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Response {
  long status = 0;
  // With names in lower case.
  std::map<std::string, std::string> headers;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

// The token, if there is one, goes to no other host than the URL's.

// It follows redirects only within the host, since the first answer describes the file.
Response head(std::string url, const std::string& token);

// Asks for the bytes from `first` on. `take` gets a successful response's body in pieces, each with
// its place in the file, since a server may start from 0 anyway.
Response get(const std::string& url, const std::string& token, uint64_t first,
             const std::function<void(uint64_t place, std::string_view piece)>& take);

}  // namespace download
