#include "host/train/outputs.hpp"

namespace trainhost {

void Outputs::rewind() {
  Tally found;
  std::error_code missing;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, missing)) {
    if (file.path().extension() != ".jsonl") continue;
    const std::string task = file.path().stem();
    found[task] = std::min(lengths_[task], static_cast<int64_t>(file.file_size()));
    fs::resize_file(file, found[task]);
  }
  lengths_ = std::move(found);
}

void Outputs::append(const std::string& task, std::span<const std::string> lines) {
  if (lines.empty()) return;
  if (!files_.contains(task)) {
    fs::create_directories(folder_);
    files_.emplace(task, File::for_appending(folder_ / (task + ".jsonl")));
  }
  std::string text;
  for (const std::string& line : lines) text.append(line).push_back('\n');
  files_.at(task).write(text);
  lengths_[task] += std::ssize(text);
}

void Outputs::sync() const {
  for (const auto& [task, file] : files_) file.sync();
}

}  // namespace trainhost
