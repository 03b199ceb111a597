#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

namespace fs = std::filesystem;

// An open file. Every failure names it and the system's reason.
class File {
 public:
  static File open(const fs::path& path);
  static File create(const fs::path& path);
  static File for_appending(const fs::path& path);
  // A file that exists only to be locked.
  static File for_locking(const fs::path& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const fs::path& path() const { return path_; }
  uint64_t size() const;

  // Any thread may read.
  void read(uint64_t offset, void* data, size_t bytes) const;
  void write(const void* data, size_t bytes) const;
  void write(std::string_view bytes) const { write(bytes.data(), bytes.size()); }
  void sync() const;

  // Locks last until the file is closed or the process dies.
  bool try_lock() const;
  void lock() const;

 private:
  File(fs::path path, int flags);

  fs::path path_;
  int descriptor_ = -1;
};

std::string read_file(const fs::path& path);

// Readers see the old contents or the new, also after a crash.
void write_atomically(const fs::path& path, std::string_view contents);

// A folder that is filled under another name, and removed unless it is committed.
class StagedFolder {
 public:
  explicit StagedFolder(fs::path destination);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  ~StagedFolder();

  const fs::path& path() const { return path_; }
  // Syncs the folder to disk, and then renames it to its destination.
  void commit() const;

 private:
  fs::path destination_;
  fs::path path_;
};

void write_folder_atomically(const fs::path& path,
                             const std::function<void(const fs::path&)>& fill);

// Removes a folder so that no half of it is ever seen under its name.
void remove_folder_atomically(const fs::path& path);

// Removes what the functions above left in `parent` when they were killed, while working on a name
// that starts with `prefix`.
void remove_leftovers(const fs::path& parent, std::string_view prefix);

// Renames `path` to "PATH.label", or "PATH.label-2" and so on, and returns the new name.
fs::path move_aside(const fs::path& path, std::string_view label);

// Absolute and normal, with "~" expanded.
fs::path resolve_path(const fs::path& base, const std::string& path);

// trainhost's folder under the one that an XDG `variable` names, or else under `in_home`. Empty if
// there is no home either.
fs::path user_folder(const char* variable, const char* in_home);

// Whether `path` is `folder` or lies in it, once links are followed.
bool is_within(const fs::path& path, const fs::path& folder);

// Where `path` is now, if it was moved along with the folder that went `from` one place `to`
// another.
fs::path moved_along(const fs::path& path, const fs::path& from, const fs::path& to);

// The file of that name, or else the files that it matches as a glob, in order.
std::vector<fs::path> expand_glob(const fs::path& pattern);

}  // namespace trainhost
