#include "host/data/dataset.hpp"

#include <textio/names.hpp>

#include "host/data/stratified_split.hpp"
#include "host/data/vocabulary.hpp"
#include "host/support/error.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

// What a fraction of the data is measured in: about the bytes of text that a record stands for.
uint64_t size_of(const th_record& record) {
  uint64_t size = 1;
  for (const th_column& column : std::span(record.columns, record.column_count)) {
    size += column.count;
  }
  return size;
}

// What a clone holds in place of a large file that Git LFS has not fetched.
bool is_lfs_pointer(const File& file) {
  constexpr uint64_t kMaxPointerBytes = 1024;
  return file.size() < kMaxPointerBytes &&
         read_file(file.path()).starts_with("version https://git-lfs");
}

}  // namespace

bool has_blank_text(const th_record& record) {
  return std::ranges::any_of(std::span(record.columns, record.column_count),
                             [](const th_column& column) {
                               return column.dtype == TH_TEXT && is_blank(th::text_of(column));
                             });
}

Dataset::Dataset(const Section& section, const Cache& cache, std::span<const std::string> splits)
    : plugin_(section), config_(section.as<DataConfig>()), cache_(cache) {
  plugin_.require({{"read", plugin_.table().read != nullptr}});
  plugin_.call_if_present("describe", plugin_.table().describe, &info_);
  for (const std::string& split : splits) {
    if (is_cut(split) && !config_.train.is_set()) {
      section.refuse(split, "is cut from train, which is not set");
    }
    if (config_.source_of(split).is_set()) find_files(is_cut(split) ? "train" : split);
  }
}

void Dataset::find_files(const std::string& split) {
  if (files_.contains(split)) return;
  const SplitSource& source = config_.source_of(split);
  // Files by language go together in order, so an empty one must keep its place.
  const bool keeps_empty = is_aligned() && source.is_by_language;
  for (const auto& [language, patterns] : source.files) {
    const std::string key = source.is_by_language ? fmt::format("{}.{}", split, language) : split;
    for (const std::string& pattern : patterns) {
      for (const fs::path& path : files_matching(key, pattern, keeps_empty)) {
        files_[split].push_back(
            {path, source.is_by_language ? language : config_.lang.value_or("")});
      }
    }
  }
}

std::set<std::string> Dataset::languages() const {
  std::set<std::string> languages;
  for (const char* split : kSplits) {
    const SplitSource& source = config_.source_of(split);
    if (!source.is_by_language) continue;
    for (const auto& [key, patterns] : source.files) languages.insert(key.substr(0, key.find('.')));
  }
  if (config_.lang) languages.insert(*config_.lang);
  return languages;
}

std::vector<fs::path> Dataset::files_matching(const std::string& key, const fs::path& pattern,
                                              bool keeps_empty) const {
  std::vector<fs::path> paths = expand_glob(pattern);
  if (paths.empty()) {
    section().refuse(key, fmt::format("names {}, but there is no such file", pattern));
  }
  std::set<fs::path> empty;
  for (const fs::path& path : paths) {
    if (fs::is_directory(path)) {
      section().refuse(key, fmt::format("names the folder {0}. For its files, write {0}/*", path));
    }
    const File file = File::open(path);
    if (file.size() == 0) empty.insert(path);
    if (is_lfs_pointer(file)) {
      section().refuse(
          key,
          fmt::format("names {}, which is a Git LFS pointer and not the data. Run git lfs pull.",
                      path));
    }
  }
  if (empty.size() == paths.size()) {
    section().refuse(key, paths.size() == 1
                              ? fmt::format("names {}, which is empty", paths.front())
                              : fmt::format("names {}, whose files are all empty", pattern));
  }
  if (keeps_empty || empty.empty()) return paths;
  note("{}.{}: left out {} empty {}, such as {}", section().key(), key,
       with_commas(std::ssize(empty)), empty.size() == 1 ? "file" : "files", *empty.begin());
  std::erase_if(paths, [&](const fs::path& path) { return empty.contains(path); });
  return paths;
}

std::vector<Part> Dataset::parts(const std::string& split) const {
  const auto found = files_.find(is_cut(split) ? "train" : split);
  if (found == files_.end()) return {};
  std::vector<Part> parts;
  for (const InputFile& file : found->second) {
    const std::string language = is_aligned() ? "" : file.language;
    if (parts.empty() || parts.back().language != language) parts.push_back({split, language});
  }
  return parts;
}

std::string Dataset::title(const Part& part) const {
  return fmt::format("{}.{}{}{}", section().key(), part.split, part.language.empty() ? "" : ".",
                     part.language);
}

std::vector<th_file> Dataset::files(const Part& part) const {
  std::vector<th_file> chosen;
  for (const InputFile& file : files_.at(is_cut(part.split) ? "train" : part.split)) {
    if (is_aligned() || file.language == part.language) {
      chosen.push_back({file.path.c_str(), file.language.c_str()});
    }
  }
  return chosen;
}

const Record& Dataset::first_record(const Part& part) const {
  if (!first_records_.contains(title(part))) {
    Record first;
    read_range(part, {0, 1},
               [&](const th_record& record, uint32_t /*flags*/) { first = copy_of(record); });
    first_records_[title(part)] = std::move(first);
  }
  return first_records_.at(title(part));
}

std::vector<std::string> Dataset::columns(const Part& part) const {
  std::vector<std::string> names;
  for (const Column& column : first_record(part)) names.push_back(column.name);
  return names;
}

std::optional<std::string> Dataset::column_for(const Part& part,
                                               const std::string& language) const {
  std::optional<std::string> found;
  for (const std::string& column : columns(part)) {
    if (column == language) return column;
    if (textio::same_name(column, language)) found = column;
  }
  return found;
}

Counters Dataset::read(const Part& part, const Visitor& visit, uint64_t max_records) const {
  if (is_stratified(part)) return read_stratified(part, visit, max_records);
  const auto [begin, end] = range(part);
  return read_range(part, {begin, begin + std::min(end - begin, max_records)}, visit);
}

Counters Dataset::read_range(const Part& part, Range range, const Visitor& visit) const {
  struct Reader {
    Range range;
    const Visitor& visit;
    uint64_t index = 0;
    Counters skipped{};
    // The visitor's own failure must not be blamed on the plugin that it passes through.
    std::exception_ptr failure{};

    void record(const th_record* record, uint32_t flags) {
      try {
        if (index >= range.begin && index < range.end) visit(*record, flags);
      } catch (const RecordError&) {
        throw;
      } catch (...) {
        failure = std::current_exception();
      }
      if (++index > range.end || failure) throw th::Error(TH_ERROR_INTERRUPTED, "enough was read");
    }
  } reader{range, visit};
  const th_record_sink sink{sizeof(th_record_sink), &reader, th::callback<&Reader::record>,
                            [](void* context, const char* reason) {
                              Reader& self = *static_cast<Reader*>(context);
                              if (self.index >= self.range.begin) ++self.skipped[reason];
                            }};
  const std::vector<th_file> chosen = files(part);
  try {
    plugin_.call("read", plugin_.table().read, chosen.data(), chosen.size(), &sink);
  } catch (const th::Error& error) {
    if (error.code() != TH_ERROR_INTERRUPTED) throw;
  }
  if (reader.failure) std::rethrow_exception(reader.failure);
  return reader.skipped;
}

// Blank records stay in train, which drops and counts them.
Counters Dataset::read_stratified(const Part& part, const Visitor& visit,
                                  uint64_t max_records) const {
  const std::string name = config_.stratify.value_or("");
  const auto label_of = [&](const th_record& record) -> std::string_view {
    const th_column* column = th_column_named(&record, name.c_str());
    if (column == nullptr) {
      section().refuse("stratify",
                       fmt::format("names the column '{}', but the records have only {}", name,
                                   fmt::join(columns(part), ", ")));
    }
    return {static_cast<const char*>(column->data), column->count * element_size(column->dtype)};
  };
  const Json census = cache_.value({"strata", key({"train", part.language})}, [&] {
    StratifiedSplit::Census counted;
    read_range(part, {}, [&](const th_record& record, uint32_t /*flags*/) {
      if (!has_blank_text(record)) counted.add(label_of(record));
    });
    return counted.to_json();
  });
  StratifiedSplit split(census, config_.valid.cut, config_.test.cut);
  if (!split.leaves_training_data()) {
    section().refuse(
        is_cut("valid") ? "valid" : "test",
        fmt::format("leaves nothing to train on: train has {} records", split.total()));
  }
  uint64_t visited = 0;
  const Counters skipped = read_range(part, {}, [&](const th_record& record, uint32_t flags) {
    const std::string_view own = has_blank_text(record) ? "train" : split.assign(label_of(record));
    if (own == part.split && visited++ < max_records) visit(record, flags);
  });
  return part.split == "train" ? skipped : Counters();
}

// Cuts come off the end of the training files: first test, then valid.
Dataset::Range Dataset::range(const Part& part) const {
  if (!is_share(part)) return {};
  const Json cuts = cache_.value({"cuts", key({"train", part.language})}, [&] {
    const uint64_t test = find_cut(part, "test", UINT64_MAX);
    return Json{find_cut(part, "valid", test), test};
  });
  if (part.split == "train") return {0, cuts[0]};
  return part.split == "valid" ? Range{cuts[0], cuts[1]} : Range{cuts[1]};
}

// The index of the first record of `split`, which ends at `end`.
uint64_t Dataset::find_cut(const Part& part, const std::string& split, uint64_t end) const {
  if (!is_cut(split)) return end;
  const SplitSource& source = config_.source_of(split);
  const auto weight = [&](const th_record& record) -> double {
    if (!source.cuts_records()) return static_cast<double>(size_of(record));
    return has_blank_text(record) ? 0 : 1;
  };
  double all = 0;
  double before_end = 0;
  uint64_t count = 0;
  read_range(part, {}, [&](const th_record& record, uint32_t /*flags*/) {
    all += weight(record);
    if (count++ < end) before_end = all;
  });
  const double kept = before_end - source.cut * (source.cuts_records() ? 1 : all);
  double passed = 0;
  uint64_t cut = 0;
  read_range(part, {0, end}, [&](const th_record& record, uint32_t /*flags*/) {
    if (passed + weight(record) / 2 < kept) ++cut;
    passed += weight(record);
  });
  count = std::min(count, end);
  // However small its fraction, a split gets one record.
  if (cut == count && count > 0) --cut;
  if (cut == 0) {
    section().refuse(split, fmt::format("leaves nothing to train on: train has {} records", count));
  }
  return cut;
}

std::optional<std::vector<Dataset::TokenRun>> Dataset::locate(const Part& part) const {
  const bool cuts_records = config_.valid.cuts_records() || config_.test.cuts_records();
  if (plugin_.table().locate == nullptr || cuts_records || is_stratified(part)) return std::nullopt;
  std::vector<TokenRun> runs;
  uint64_t total = 0;
  auto add = [&](const th_token_run* run) {
    runs.push_back({run->path, run->byte_offset, run->count, run->dtype});
    total += run->count;
  };
  const th_token_run_sink sink{&add, th::callback_of(add)};
  const std::vector<th_file> chosen = files(part);
  plugin_.call("locate", plugin_.table().locate, chosen.data(), chosen.size(), &sink);
  for (TokenRun& run : runs) {
    run.mask = th::collect<std::string>([&](const th_sink* path) {
      plugin_.call_if_present("locate_mask", plugin_.table().locate_mask, run.path.c_str(), path);
    });
  }
  if (part.split != "train" && !is_cut(part.split)) return runs;

  const auto cut = [&](const char* split, uint64_t end) {
    const double share = config_.source_of(split).cut;
    return end -
           std::min(end, static_cast<uint64_t>(std::ceil(share * static_cast<double>(total))));
  };
  const uint64_t test = cut("test", total);
  const uint64_t valid = cut("valid", test);
  const Range wanted = std::map<std::string, Range>{
      {"train", {0, valid}}, {"valid", {valid, test}}, {"test", {test, total}}}[part.split];
  uint64_t start = 0;
  for (TokenRun& run : runs) {
    const uint64_t first = std::clamp(wanted.begin, start, start + run.count) - start;
    const uint64_t last = std::clamp(wanted.end, start, start + run.count) - start;
    start += run.count;
    run.byte_offset += first * element_size(run.dtype);
    run.mask_offset = first;
    run.count = last - first;
  }
  return runs;
}

const std::string& Dataset::hash(const InputFile& file) const {
  if (file.hash.empty()) file.hash = cache_.content_hash(file.path);
  return file.hash;
}

Json Dataset::key(const Part& part) const {
  Json key{plugin_key(section(), cache_), part.split, part.language};
  const std::string split = is_cut(part.split) ? "train" : part.split;
  for (const InputFile& file : files_.at(split)) {
    if (!is_aligned() && file.language != part.language) continue;
    // A plugin may go by a file's ending.
    key.push_back({file.language, fs::path(file.path).filename(), hash(file)});
  }
  for (const char* other : {"valid", "test"}) {
    if (split == "train" && is_cut(other)) key.push_back({other, config_.source_of(other).cut});
  }
  if (is_stratified(part)) key.push_back({"stratify", config_.stratify.value_or("")});
  return key;
}

Json Dataset::hashes(const std::string& split) const {
  Json hashes = Json::array();
  if (!files_.contains(split)) return hashes;
  for (const InputFile& file : files_.at(split)) {
    hashes.push_back({{"path", file.path}, {"language", file.language}, {"hash", hash(file)}});
  }
  return hashes;
}

}  // namespace trainhost
