#pragma once

#include <map>

#include "host/plugins/trust.hpp"
#include "host/support/files.hpp"
#include "host/support/json.hpp"

namespace trainhost {

// A config as the user wrote it, with `extends` and --set applied, that knows where each key came
// from. Keys are dotted, as in "task.clm.length".
class Document {
 public:
  // A file that lies in a run folder counts as written by that run.
  static Document load(const fs::path& file);
  // A config that trainhost resolved earlier; `source` names it in messages.
  static Document from_resolved(Json config, const fs::path& source, Author author = Author::kUser);

  // Applies KEY=VALUE assignments from the command line.
  void set(std::vector<std::string> assignments);
  void replace(const std::string& table, Json contents) { root_[table] = std::move(contents); }

  void trust_run() { is_run_trusted_ = true; }

  const Json& root() const { return root_; }
  // The part that a run wrote, before any change.
  const Json& as_stored() const { return as_stored_; }
  Author author(const std::string& key) const;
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
    Author author = Author::kUser;
  };

  static Document load(const fs::path& file, std::vector<fs::path> extended_by, Author author);
  Origin origin(std::string key) const;
  void assign(const std::string& assignment);

  Json root_ = Json::object();
  Json as_stored_;
  fs::path file_;
  // Of the keys that have no origin.
  Author author_ = Author::kUser;
  bool is_run_trusted_ = false;
  std::map<std::string, Origin> origins_;
};

}  // namespace trainhost
