#include "host/data/records.hpp"

#include "host/support/error.hpp"

namespace trainhost {

size_t element_size(th_dtype dtype) {
  switch (dtype) {
    case TH_U8:
    case TH_TEXT:
    case TH_CHAT:
      return 1;
    case TH_U16:
      return 2;
    case TH_I32:
    case TH_U32:
    case TH_F32:
      return 4;
    case TH_I64:
      return 8;
    default:
      fail("{} is no dtype of a column", dtype);
  }
}

Column Column::copy_of(const th_column& column) {
  const auto* bytes = static_cast<const char*>(column.data);
  return {column.name, column.dtype, {bytes, bytes + column.count * element_size(column.dtype)}};
}

th_column Column::view() const {
  return {name.c_str(), dtype, bytes.data(), bytes.size() / element_size(dtype)};
}

Record copy_of(const th_record& record) {
  Record copy;
  for (const th_column& column : std::span(record.columns, record.column_count)) {
    copy.push_back(Column::copy_of(column));
  }
  return copy;
}

const Column* find_column(const Record& record, std::string_view name) {
  const auto found = std::ranges::find(record, name, &Column::name);
  return found == record.end() ? nullptr : &*found;
}

RecordViews::RecordViews(std::span<const Record> records) {
  for (const Record& record : records) {
    std::vector<th_column>& columns = columns_.emplace_back();
    for (const Column& column : record) columns.push_back(column.view());
    records_.push_back({columns.data(), columns.size()});
  }
}

std::string name_in_role(const std::string& column, const Roles& roles) {
  const std::string owner = column.substr(0, column.find('.'));
  const auto found = roles.find(owner);
  return found == roles.end() ? column : found->second + column.substr(owner.size());
}

}  // namespace trainhost
