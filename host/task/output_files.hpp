#pragma once

#include "host/data/records.hpp"
#include "host/support/files.hpp"

namespace trainhost {

// The lines that tasks keep for people to use, in a file for each task.
class OutputFiles {
 public:
  // `lengths` are the files' sizes as the run's checkpoint knows them. It is kept up to date.
  OutputFiles(fs::path folder, Counters& lengths) : folder_(std::move(folder)), lengths_(lengths) {}

  // Moves what was written after that checkpoint to TASK.jsonl.abandoned, since it will come again.
  // It touches only the files of tasks that have kept something.
  void rewind();
  void append(const std::string& task, std::span<const std::string> lines);
  void sync() const;

 private:
  fs::path path_of(const std::string& task) const { return folder_ / (task + ".jsonl"); }
  void rewind(const std::string& task);

  fs::path folder_;
  Counters& lengths_;
  std::map<std::string, File> files_;
};

}  // namespace trainhost
