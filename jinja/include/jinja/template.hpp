// Jinja, as Hugging Face's transformers sets it up for chat templates. A template gives the same
// text as there, or an error that names what is not implemented. Templates come from strangers, so
// rendering is bounded in time, depth and size, and reaches nothing but its variables.
#pragma once

#include <ctime>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace jinja {

using Json = nlohmann::ordered_json;

// Where a byte of text came from. The caller chooses what the other values mean.
using Origin = uint32_t;
inline constexpr Origin kTemplate = 0;

// UTF-8, with the origin of each byte.
struct Text {
  std::string bytes{};
  std::vector<Origin> origins{};
};

// The origins of nodes within the variables. Any other node has its parent's, and the root has
// kTemplate.
using Origins = std::unordered_map<const Json*, Origin>;

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Node;

class Template {
 public:
  explicit Template(std::string_view source);

  // `variables` is an object. `now` is what strftime_now formats. Any thread may call it.
  Text render(const Json& variables, const Origins& origins, const std::tm& now) const;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace jinja
