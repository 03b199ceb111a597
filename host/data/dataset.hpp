#pragma once

#include <trainhost/dataset.h>

#include <set>

#include "host/config/plugin.hpp"
#include "host/data/cache.hpp"
#include "host/data/records.hpp"

namespace trainhost {

inline constexpr std::array kSplits{"train", "valid", "test"};

// Records that are read together: one split of a dataset, in one language unless it is aligned.
struct Part {
  std::string split;
  std::string language{};
};

// Whether a record has a column of text with nothing in it.
bool has_blank_text(const th_record& record);

// A visitor's refusal of the record that it was given. The plugin adds the file and the line.
struct RecordError : th::InputError {
  using th::InputError::InputError;
};

// A [data] table: its files, its splits, and the plugin that reads them.
class Dataset {
 public:
  using Visitor = std::function<void(const th_record&, uint32_t flags)>;

  struct TokenRun {
    fs::path path;
    uint64_t byte_offset;
    uint64_t count;
    th_dtype dtype;
    // A file with the tokens' loss mask, if they have one, and where in it that starts.
    fs::path mask{};
    uint64_t mask_offset = 0;
  };

  // Finds the files of the given splits, and refuses missing or empty ones. A glob passes over
  // empty files.
  Dataset(const Section& section, const Cache& cache, std::span<const std::string> splits);

  const Section& section() const { return plugin_.section(); }
  const DataConfig& config() const { return config_; }
  const th_dataset_info& info() const { return info_; }
  bool is_aligned() const { return (info_.flags & TH_DATASET_ALIGNED) != 0; }
  bool is_tokenized() const { return (info_.flags & TH_DATASET_TOKENIZED) != 0; }
  bool is_continued() const { return (info_.flags & TH_DATASET_CONTINUED) != 0; }

  // The languages that the table gives to its files.
  std::set<std::string> languages() const;
  std::vector<Part> parts(const std::string& split) const;
  // "data.NAME.train", with the language if there is one.
  std::string title(const Part& part) const;
  // The first record has the same columns as all others. It is empty if there is no record.
  const Record& first_record(const Part& part) const;
  std::vector<std::string> columns(const Part& part) const;
  // The column that is named after `language`, whatever its case.
  std::optional<std::string> column_for(const Part& part, const std::string& language) const;

  // Visits the part's records, and returns how many the plugin left out, by reason.
  Counters read(const Part& part, const Visitor& visit, uint64_t max_records = UINT64_MAX) const;
  // Where the part's token stream lies, if it can be read in place.
  std::optional<std::vector<TokenRun>> locate(const Part& part) const;

  // The cache key of the part's records.
  Json key(const Part& part) const;
  // The path, language and hash of each of a split's own files.
  Json hashes(const std::string& split) const;

 private:
  struct InputFile {
    std::string path;
    std::string language;
    mutable std::string hash{};
  };
  struct Range {
    uint64_t begin = 0;
    uint64_t end = UINT64_MAX;
  };

  void find_files(const std::string& split);
  std::vector<fs::path> files_matching(const std::string& key, const fs::path& pattern,
                                       bool keeps_empty) const;
  bool is_cut(const std::string& split) const { return config_.source_of(split).is_cut(); }
  // Whether the part is a share of the training files, and not all of them.
  bool is_share(const Part& part) const {
    return (part.split == "train" || is_cut(part.split)) && (is_cut("valid") || is_cut("test"));
  }
  bool is_stratified(const Part& part) const {
    return is_share(part) && !config_.stratify.value_or("").empty();
  }
  std::vector<th_file> files(const Part& part) const;
  const std::string& hash(const InputFile& file) const;
  Counters read_range(const Part& part, Range range, const Visitor& visit) const;
  Counters read_stratified(const Part& part, const Visitor& visit, uint64_t max_records) const;
  Range range(const Part& part) const;
  uint64_t find_cut(const Part& part, const std::string& split, uint64_t end) const;

  Plugin<th_dataset> plugin_;
  DataConfig config_;
  const Cache& cache_;
  th_dataset_info info_ = th::sized<th_dataset_info>();
  std::map<std::string, std::vector<InputFile>> files_;
  mutable std::map<std::string, Record> first_records_;
};

}  // namespace trainhost
