// What the module that links Arrow offers. It is built together with the plugins that load it.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

namespace rows {

// Faults are thrown as std::exception, with the cause alone.
class ParquetFile {
 public:
  virtual ~ParquetFile() = default;

  // Columns for which `is_needed` is false are not read, and are null in each row.
  virtual void open(const std::string& path,
                    const std::function<bool(const std::string&)>& is_needed) = 0;
  virtual std::optional<nlohmann::json> next() = 0;
};

// The caller owns the result.
extern "C" [[gnu::visibility("default")]] ParquetFile* new_parquet_file();

}  // namespace rows
