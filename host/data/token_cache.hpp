// Text is tokenised once, in parallel and in bounded memory, into a folder of the cache:
//
//   corpus.json   the columns, the number of records, and what was left out
//   N.data        column N of every record, end to end; token ids take 16 bits if they fit
//   N.index       where each record starts in that, as uint64, and where the last one ends
#pragma once

#include "host/data/dataset.hpp"
#include "host/data/vocabulary.hpp"

namespace trainhost {

class TokenCache {
 public:
  // Text in the `targets` languages is encoded with TH_TEXT_TARGET.
  TokenCache(const Cache& cache, const Vocabulary& vocabulary, std::set<std::string> targets)
      : cache_(cache), vocabulary_(vocabulary), targets_(std::move(targets)) {}

  // The cache folder that holds the part record by record.
  fs::path records(const Dataset& dataset, const Part& part) const;

  // One column of the part as a stream of documents, each followed by the end token, and
  // after TH_TOKEN_BEGIN if the tokenizer has that.
  std::vector<Dataset::TokenRun> stream(const Dataset& dataset, const Part& part,
                                        const std::string& column) const;

 private:
  Json key(const char* form, const Dataset& dataset, const Part& part) const;
  std::set<std::string> target_columns(const Dataset& dataset, const Part& part) const;
  void report(const Dataset& dataset, const Part& part, const fs::path& folder) const;
  void check_ids(const Dataset& dataset, const Part& part,
                 std::span<const Dataset::TokenRun> runs) const;

  const Cache& cache_;
  const Vocabulary& vocabulary_;
  std::set<std::string> targets_;
  mutable std::set<fs::path> reported_;
};

// Reads `count` ids of any width from a file, as int32_t.
void read_ids(const File& file, uint64_t byte_offset, th_dtype dtype, std::span<int32_t> ids);

}  // namespace trainhost
