// The reader of each format, for `rows::open`.
#pragma once

#include "common/rows/reader.hpp"

namespace rows {

std::unique_ptr<Reader> open_json(const std::string& path, const Request& request);
std::unique_ptr<Reader> open_delimited(const std::string& path, Format format,
                                       const Request& request);
std::unique_ptr<Reader> open_parquet(const std::string& path, const Request& request);

}  // namespace rows
