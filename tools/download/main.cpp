// trainhost download
#include <span>

#include "host/support/error.hpp"
#include "tools/download/model.hpp"

namespace download {
namespace {

// The host has checked the command line, which `trainhost download --help` describes.
ModelRequest parse_arguments(std::span<char*> words) {
  ModelRequest request;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--no-weights") {
      request.has_weights = false;
    } else if (word == "--commit" && i + 1 < words.size()) {
      request.commit = words[++i];
    } else if (word != "--") {
      request.address = word.substr(word.starts_with("hf:") ? 3 : 0);
    }
  }
  return request;
}

}  // namespace
}  // namespace download

int main(int argc, char** argv) try {
  const download::ModelRequest request = download::parse_arguments({argv + 1, argv + argc});
  fmt::print("{}\n",
             download::fetch_model(download::Settings::from_environment(), request).string());
  if (std::fflush(stdout) != 0) trainhost::fail("cannot write stdout: {}", trainhost::errno_text());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return dynamic_cast<const th::InputError*>(&error) != nullptr ? 2 : 1;
}
