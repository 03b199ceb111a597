// Parquet files, through the module that links Arrow.
#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <textio/names.hpp>

#include "common/rows/formats.hpp"
#include "common/rows/parquet_module.hpp"
#include "common/unicode.hpp"

namespace rows {
namespace {

// Loads parquet_reader.so, which is one folder above the plugin that links this code. It is never
// unloaded.
ParquetFile* load_parquet_file() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&load_parquet_file), &plugin);
  const auto path = std::filesystem::path(plugin.dli_fname).parent_path() / "../parquet_reader.so";
  if (!std::filesystem::exists(path)) {
    throw std::runtime_error(
        "this trainhost was built without libparquet; convert it to JSON lines");
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "new_parquet_file");
  if (entry == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<decltype(&new_parquet_file)>(entry)();
}

bool is_needed(const std::string& column, const Request& request) {
  const auto lies_within = [&](std::string_view field) {
    const std::string_view name = unicode::trimmed(column);
    return textio::same_name(name, field) ||
           textio::same_name(name, field.substr(0, field.find('.')));
  };
  return request.fields.empty() || column == request.parent ||
         std::ranges::any_of(request.fields, lies_within) ||
         std::ranges::any_of(request.optional_fields, lies_within);
}

class ParquetReader : public Reader {
 public:
  ParquetReader(std::string path, const Request& request) : path_(std::move(path)) {
    try {
      file_.reset(load_parquet_file());
      file_->open(path_, [&](const std::string& column) { return is_needed(column, request); });
    } catch (const std::exception& error) {
      throw th::InputError(fmt::format("{}: {}", path_, error.what()));
    }
  }

  std::optional<Json> next() override {
    ++row_;
    try {
      return file_->next();
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }

  std::string place() const override { return fmt::format("{}, row {}", path_, row_); }

 private:
  std::string path_;
  std::unique_ptr<ParquetFile> file_;
  uint64_t row_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_parquet(const std::string& path, const Request& request) {
  return std::make_unique<ParquetReader>(path, request);
}

}  // namespace rows
