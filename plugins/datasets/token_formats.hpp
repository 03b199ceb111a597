// Where other trainers' token files keep their ids, and where their documents end.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "binary_file.hpp"

struct IdType {
  std::string_view name;
  th_dtype code;
  size_t bytes;
};

IdType id_type_named(std::string_view name);

struct TokenLayout {
  IdType type;
  uint64_t byte_offset = 0;
  uint64_t count = 0;
  // Only if the format has an index: gives the end of each document, in tokens, in order.
  std::function<void(const std::function<void(uint64_t)>&)> visit_document_ends{};
  // A file beside this one with a byte for each token, which is 0 if it does not count in the loss.
  std::optional<std::string> mask{};
};

// `format` may be "auto". `requested` is the id type for a file that does not state one. If the
// file does, the two must agree.
TokenLayout layout_of(BinaryFile& file, std::string_view format, std::optional<IdType> requested);
