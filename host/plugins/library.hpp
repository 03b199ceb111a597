#pragma once

#include <trainhost/plugin.h>

#include "host/support/files.hpp"
#include "host/support/json.hpp"

namespace trainhost {

// A plugin's shared library, loaded and found compatible. It is never unloaded: autograd's graph
// and thread-local destructors may point into it until the process ends.
class Library {
 public:
  static constexpr const char* kUnnamedLibtorch =
      "uses LibTorch, but does not say which version. Include <trainhost/native.hpp> in one of its "
      "files, and rebuild it.";

  static const Library& load(const fs::path& path);
  // Of those that this process has loaded.
  static bool are_all_bundled();

  const fs::path& path() const { return path_; }
  const th_plugin& descriptor() const { return descriptor_; }
  std::string_view kind() const { return descriptor_.kind; }
  std::string_view name() const { return descriptor_.name; }
  const std::vector<th_option>& options() const { return options_; }
  const Json& presets() const { return presets_; }
  // The file's hash, so that a rebuilt plugin's old results are not taken from the cache.
  const std::string& hash() const { return hash_; }
  // Whether it uses LibTorch's own interface, and whether it says which version it was built with.
  bool is_native() const { return is_native_; }
  bool names_libtorch() const { return names_libtorch_; }

 private:
  explicit Library(fs::path path);
  void read_descriptor(const th_plugin* given);

  fs::path path_;
  std::string hash_;
  th_plugin descriptor_{};
  std::vector<th_option> options_;
  Json presets_;
  bool is_native_ = false;
  bool names_libtorch_ = false;
};

}  // namespace trainhost
