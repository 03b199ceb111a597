#include "host/task/unread_columns.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

using ColumnNames = std::set<std::string>;

// What the tasks read of one part of a dataset.
struct ColumnUse {
  const Dataset* dataset = nullptr;
  Part part{};
  ColumnNames read{};
};

std::vector<std::string> columns_read(const Task& task, const Direction& direction,
                                      const Datasets::Selection& selection) {
  const auto& [dataset, part, roles] = selection;
  if (dataset->is_aligned()) {
    return {dataset->column_for(part, direction.from).value_or(""),
            dataset->column_for(part, direction.to).value_or("")};
  }
  if (task.info().window > 0) return {TH_COLUMN_TEXT};
  return task.info().columns == nullptr ? dataset->columns(part) : declared_columns(task.info());
}

// A record with a blank column is not trained on. This finds a column for which that happens,
// though the columns that are read are all filled.
std::string find_column_that_drops(const ColumnUse& use) {
  std::string found;
  use.dataset->read(use.part, [&](const th_record& record, uint32_t /*flags*/) {
    const char* blank = nullptr;
    for (const th_column& column : std::span(record.columns, record.column_count)) {
      if (column.dtype != TH_TEXT || !is_blank(th::text_of(column))) continue;
      if (use.read.contains(column.name)) return;
      blank = column.name;
    }
    if (blank != nullptr) found = blank;
  });
  return found;
}

void check_use(const ColumnUse& use, const Cache& cache) {
  const auto& [dataset, part, read] = use;
  ColumnNames used;
  ColumnNames unread;
  for (const Column& column : dataset->first_record(part)) {
    if (column.dtype == TH_TEXT) (read.contains(column.name) ? used : unread).insert(column.name);
  }
  // A task that finds none of its columns says so itself.
  if (used.empty() || unread.empty()) return;
  const Section& section = dataset->section();
  if (!dataset->is_aligned()) {
    section.refuse("",
                   fmt::format("has the column '{}', but its tasks read only {}. Leave it out of "
                               "`columns`, or join it to another with `template`.",
                               *unread.begin(), fmt::join(used, " and ")));
  }
  // Files by language were each asked for by name.
  if (part.split != "train" || dataset->config().train.is_by_language) return;
  const std::string column =
      cache.value({"drops", dataset->key(part), read}, [&] { return find_column_that_drops(use); });
  if (column.empty()) return;
  section.refuse("", fmt::format("has the column '{}', which no task reads, and would lose the "
                                 "records in which it is blank. Name only {} in its options.",
                                 column, fmt::join(used, " and ")));
}

}  // namespace

void refuse_unread_columns(const Datasets& data, const std::list<Task>& tasks) {
  std::map<std::string, ColumnUse> uses;
  for (const Task& task : tasks) {
    for (const Direction& direction : task.directions()) {
      for (const char* split : kSplits) {
        for (const Datasets::Selection& selection : task.select(data, direction, split)) {
          const auto& [dataset, part, roles] = selection;
          if (dataset->is_tokenized()) continue;
          ColumnUse& use = uses.try_emplace(dataset->title(part), dataset, part).first->second;
          for (const std::string& name : columns_read(task, direction, selection)) {
            use.read.insert(name);
          }
        }
      }
    }
  }
  for (const auto& [title, use] : uses) check_use(use, data.cache());
}

}  // namespace trainhost
