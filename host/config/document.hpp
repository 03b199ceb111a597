#pragma once

#include <map>

#include "host/support/files.hpp"
#include "host/support/json.hpp"

namespace trainhost {

// A config as the user wrote it, with `extends` and --set applied, that knows where each key came
// from. Keys are dotted, as in "task.clm.length".
class Document {
 public:
  static Document load(const fs::path& file);
  // A config that trainhost resolved earlier; `source` names it in messages.
  static Document from_resolved(Json config, const fs::path& source);

  // Applies KEY=VALUE assignments from the command line.
  void set(std::vector<std::string> assignments);
  void replace(const std::string& table, Json contents) { root_[table] = std::move(contents); }

  const Json& root() const { return root_; }
  const fs::path& file() const { return file_; }

  // "exp.toml:12" for the key, or for the nearest table around it that was written.
  std::string where(const std::string& key) const { return origin(key).place; }
  // The folder that a path in the key's value is relative to.
  fs::path folder(const std::string& key) const { return origin(key).folder; }

  // `complaint` follows the key, as in "must be positive".
  [[noreturn]] void refuse(const std::string& key, std::string_view complaint) const;

 private:
  struct Origin {
    std::string place;
    fs::path folder;
  };

  static Document load(const fs::path& file, std::vector<fs::path> extended_by);
  Origin origin(std::string key) const;
  void assign(const std::string& assignment);

  Json root_ = Json::object();
  fs::path file_;
  std::map<std::string, Origin> origins_;
};

}  // namespace trainhost
