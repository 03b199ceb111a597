// trainhost download
#include <span>

#include "host/support/error.hpp"
#include "tools/download/model.hpp"

namespace download {
namespace {

// The host has checked the command line, which `trainhost download --help` describes.
Order order_in(std::span<char*> words) {
  Order order;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--no-weights") {
      order.has_weights = false;
    } else if (word == "--commit" && i + 1 < words.size()) {
      order.commit = words[++i];
    } else if (word != "--") {
      order.address = word.substr(word.starts_with("hf:") ? 3 : 0);
    }
  }
  return order;
}

}  // namespace
}  // namespace download

int main(int argc, char** argv) try {
  const download::Order order = download::order_in({argv + 1, argv + argc});
  fmt::print("{}\n", download::fetch_model(download::Settings::from_environment(), order).string());
  if (std::fflush(stdout) != 0) trainhost::fail("cannot write stdout: {}", trainhost::errno_text());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return dynamic_cast<const th::InputError*>(&error) != nullptr ? 2 : 1;
}
