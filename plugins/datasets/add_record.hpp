#pragma once

#include <trainhost/dataset.hpp>

namespace datasets {

// Gives the host a record. If the host refuses it, the message starts with `place()`.
template <class Place>
void add_record(const th::RecordSink& sink, const std::vector<th_column>& columns, Place place,
                uint32_t flags = 0) {
  try {
    sink.add(columns, flags);
  } catch (const th::Error& error) {
    if (error.code() != TH_ERROR_INPUT) throw;
    throw th::InputError(place() + ": " + error.what());
  }
}

// "FILE:3", or "FILE:3-7" for a record of several lines.
inline std::string place_of_lines(const std::string& path, size_t first, size_t last) {
  return path + ":" + std::to_string(first) + (last > first ? "-" + std::to_string(last) : "");
}

}  // namespace datasets
