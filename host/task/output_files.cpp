#include "host/task/output_files.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {

void OutputFiles::rewind() {
  for (const auto& [task, length] : lengths_) {
    if (length > 0 && is_plain_name(task)) rewind(task);
  }
}

void OutputFiles::rewind(const std::string& task) {
  const fs::path path = path_of(task);
  const uint64_t size = fs::exists(path) ? fs::file_size(path) : 0;
  const uint64_t kept = std::min<uint64_t>(lengths_[task], size);
  lengths_[task] = static_cast<int64_t>(kept);
  if (kept == size) return;
  if (fs::is_symlink(path)) fail("cannot take back the end of {}, which is a link", path);
  std::string later(size - kept, '\0');
  File::open(path).read(kept, later.data(), later.size());
  const File abandoned = File::for_appending(fs::path(path) += ".abandoned");
  abandoned.write(later);
  abandoned.sync();
  fs::resize_file(path, kept);
}

void OutputFiles::append(const std::string& task, std::span<const std::string> lines) {
  if (lines.empty()) return;
  if (!files_.contains(task)) {
    rewind(task);
    fs::create_directories(folder_);
    files_.emplace(task, File::for_appending(path_of(task)));
  }
  std::string text;
  for (const std::string& line : lines) text.append(line).push_back('\n');
  files_.at(task).write(text);
  lengths_[task] += std::ssize(text);
}

void OutputFiles::sync() const {
  for (const auto& [task, file] : files_) file.sync();
}

}  // namespace trainhost
