// Tokenised data as a task sees it. It is read from the cache a record at a time with pread, not
// mapped, because mapped pages count towards a process's size and would make it grow with the run.
#pragma once

#include <memory>

#include "host/data/dataset.hpp"

namespace trainhost {

// Any thread may read a corpus.
class Corpus {
 public:
  Corpus() = default;
  Corpus(const Corpus&) = delete;
  Corpus& operator=(const Corpus&) = delete;
  virtual ~Corpus() = default;

  virtual uint64_t size() const = 0;
  // What a record counts towards `batch_tokens`.
  virtual int64_t tokens_in(uint64_t index) const = 0;
  // `epoch_key` may vary what an index stands for between epochs.
  virtual Record at(uint64_t index, uint64_t epoch_key) const = 0;
};

// The records in a folder of the token cache.
std::unique_ptr<Corpus> open_records(const fs::path& folder, const Roles& roles);

struct WindowShape {
  int64_t length;
  int64_t overlap;
};

// For training, the stream is a ring, and each epoch starts its windows at another offset, so that
// no token is left out and no two are always kept apart. For evaluation they start at 0.
std::unique_ptr<Corpus> open_windows(const std::vector<Dataset::TokenRun>& stream,
                                     WindowShape shape, bool training);

}  // namespace trainhost
