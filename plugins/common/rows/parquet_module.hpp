// The interface of parquet_reader.so, the module that links Arrow. It is no stable ABI: the module
// is built together with the plugins that load it.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

namespace rows {

// Errors are thrown as std::exception. The caller adds the file and the row to the message.
class ParquetFile {
 public:
  virtual ~ParquetFile() = default;

  // Columns for which `is_needed` is false are not read, and are null in each row.
  virtual void open(const std::string& path,
                    const std::function<bool(const std::string&)>& is_needed) = 0;
  virtual std::optional<nlohmann::ordered_json> next() = 0;
};

// The caller owns the result.
extern "C" [[gnu::visibility("default")]] ParquetFile* new_parquet_file();

}  // namespace rows
