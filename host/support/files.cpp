#include "host/support/files.hpp"

#include <fcntl.h>
#include <glob.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kLeftover = ".partial";

fs::path aside(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}{}", path.filename(), kLeftover);
}

void sync_path(const fs::path& path) { File::open(path).sync(); }

// Gives `from` the name `to`, and removes the folder that had it.
void replace_folder(const fs::path& from, const fs::path& to) {
  if (fs::exists(to)) {
    if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) == 0) {
      fs::remove_all(from);
      return;
    }
    // Network file systems cannot exchange. A crash between the renames leaves the old one aside.
    const fs::path old = move_aside(to, "replaced");
    fs::rename(from, to);
    fs::remove_all(old);
    return;
  }
  fs::rename(from, to);
}

}  // namespace

File::File(fs::path path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0 && flags == O_RDONLY) refuse("cannot read {}: {}", path_, errno_text());
  if (descriptor_ < 0 && errno == ELOOP) fail("cannot write {}: it is a link", path_);
  if (descriptor_ < 0) fail("cannot write {}: {}", path_, errno_text());
}

File File::open(const fs::path& path) { return {path, O_RDONLY}; }
File File::create(const fs::path& path) { return {path, O_WRONLY | O_CREAT | O_TRUNC}; }
// In someone else's run folder, a link might lead to a file of the user's.
File File::for_appending(const fs::path& path) {
  return {path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW};
}
File File::for_locking(const fs::path& path) { return {path, O_RDWR | O_CREAT | O_NOFOLLOW}; }

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail("cannot read {}: {}", path_, errno_text());
  if (!S_ISREG(status.st_mode)) refuse("cannot read {}: it is not a regular file", path_);
  return status.st_size;
}

void File::read(uint64_t offset, void* data, size_t bytes) const {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(data) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) fail("cannot read {}: it ends too soon", path_);
    if (count < 0 && errno != EINTR) fail("cannot read {}: {}", path_, errno_text());
    done += std::max<ssize_t>(count, 0);
  }
}

void File::write(const void* data, size_t bytes) const {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = ::write(descriptor_, static_cast<const char*>(data) + done, bytes - done);
    if (count < 0 && errno != EINTR) fail("cannot write {}: {}", path_, errno_text());
    done += std::max<ssize_t>(count, 0);
  }
}

void File::sync() const {
  // EINVAL: the file system cannot sync this kind of file.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail("cannot write {}: {}", path_, errno_text());
}

bool File::try_lock() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("cannot lock {}: {}", path_, errno_text());
  return false;
}

void File::lock() const {
  while (flock(descriptor_, LOCK_EX) != 0) {
    if (errno != EINTR) fail("cannot lock {}: {}", path_, errno_text());
  }
}

std::string read_file(const fs::path& path) {
  const File file = File::open(path);
  std::string contents(file.size(), '\0');
  file.read(0, contents.data(), contents.size());
  return contents;
}

void write_atomically(const fs::path& path, std::string_view contents) {
  fs::remove(aside(path));  // In someone else's folder it might be a link to a file of the user's.
  const File file = File::create(aside(path));
  file.write(contents);
  file.sync();
  fs::rename(file.path(), path);
}

StagedFolder::StagedFolder(fs::path destination)
    : destination_(std::move(destination)), path_(aside(destination_)) {
  fs::remove_all(path_);
  fs::create_directories(path_);
}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void StagedFolder::commit() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) sync_path(entry);
  sync_path(path_);
  replace_folder(path_, destination_);
  sync_path(destination_.parent_path());
}

void write_folder_atomically(const fs::path& path,
                             const std::function<void(const fs::path&)>& fill) {
  const StagedFolder draft(path);
  fill(draft.path());
  draft.commit();
}

void remove_folder_atomically(const fs::path& path) {
  fs::remove_all(aside(path));
  fs::rename(path, aside(path));
  fs::remove_all(aside(path));
}

void remove_leftovers(const fs::path& parent, std::string_view prefix) {
  if (!fs::is_directory(parent)) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(fmt::format(".{}", prefix)) && name.ends_with(kLeftover)) {
      fs::remove_all(entry);
    }
  }
}

fs::path move_aside(const fs::path& path, std::string_view label) {
  fs::path name = fmt::format("{}.{}", path, label);
  for (int n = 2; fs::exists(fs::symlink_status(name)); ++n) {
    name = fmt::format("{}.{}-{}", path, label, n);
  }
  fs::rename(path, name);
  return name;
}

fs::path resolve_path(const fs::path& base, const std::string& path) {
  const char* home = std::getenv("HOME");
  const bool at_home = home != nullptr && path.starts_with("~/");
  const fs::path joined = fs::absolute(at_home ? fs::path(home) / path.substr(2) : base / path);
  // Beyond a link, ".." is not the folder that the text suggests.
  const bool climbs = joined.string().find("..") != std::string::npos;
  const fs::path normal =
      climbs ? fs::weakly_canonical(joined.parent_path()) / joined.filename() : joined;
  const fs::path resolved = normal.lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

fs::path user_folder(const char* variable, const char* in_home) {
  const char* chosen = std::getenv(variable);
  if (chosen != nullptr && *chosen != '\0') return fs::path(chosen) / "trainhost";
  const char* home = std::getenv("HOME");
  // Services and `env -i` set no HOME.
  if (const passwd* user = home == nullptr ? getpwuid(getuid()) : nullptr) home = user->pw_dir;
  return home == nullptr ? fs::path() : fs::path(home) / in_home / "trainhost";
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = fs::relative(fs::absolute(path), fs::absolute(folder));
  return !relative.empty() && *relative.begin() != "..";
}

fs::path moved_along(const fs::path& path, const fs::path& from, const fs::path& to) {
  const fs::path moved = (to / path.lexically_relative(from)).lexically_normal();
  return moved.has_filename() ? moved : moved.parent_path();
}

std::vector<fs::path> expand_glob(const fs::path& pattern) {
  if (fs::exists(pattern)) return {pattern};
  // The part that exists is meant literally, whatever characters it has.
  fs::path literal = pattern.parent_path();
  while (!fs::exists(literal)) literal = literal.parent_path();
  std::string escaped;
  for (const char letter : literal.string()) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  glob_t matches{};
  glob((escaped / pattern.lexically_relative(literal)).c_str(), GLOB_NOSORT, nullptr, &matches);
  std::vector<fs::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  std::erase_if(paths, [](const fs::path& path) { return fs::is_directory(path); });
  std::ranges::sort(paths);
  return paths;
}

}  // namespace trainhost
