#pragma once

#include <map>
#include <string>
#include <trainhost/record.hpp>

#include "host/support/metrics.hpp"

namespace trainhost {

size_t element_size(th_dtype dtype);

struct Column {
  std::string name;
  th_dtype dtype = TH_U8;
  std::vector<char> bytes{};

  static Column copy_of(const th_column& column);
  th_column view() const;
};

// A record that owns its columns.
using Record = std::vector<Column>;

Record copy_of(const th_record& record);
const Column* find_column(const Record& record, std::string_view name);

// Records as the ABI takes them. It borrows their columns.
class RecordViews {
 public:
  explicit RecordViews(std::span<const Record> records);

  const th_record* data() const { return records_.data(); }

 private:
  std::vector<std::vector<th_column>> columns_;
  std::vector<th_record> records_;
};

// The part that each of a dataset's columns plays for a task, as {"en", "source"}.
using Roles = std::map<std::string, std::string>;

// "en" as "source", and "en.raw" as "source.raw". A column without a role keeps its name.
std::string name_in_role(const std::string& column, const Roles& roles);

}  // namespace trainhost
