// Reading and making columns.
#pragma once

#include <trainhost/record.h>

#include <span>
#include <trainhost/tensor.hpp>
#include <vector>

namespace th {

using Tokens = std::vector<int32_t>;
using TokenSpan = std::span<const int32_t>;

// A column that borrows a contiguous container of int32_t, float or bytes.
template <class Container>
th_column column(const char* name, const Container& items) {
  using Element = std::remove_cvref_t<decltype(*std::data(items))>;
  return {name, dtype_of<Element>(), std::data(items), std::size(items)};
}

// A column that borrows text for the host to tokenise.
inline th_column text_column(const char* name, std::string_view text) {
  return {name, TH_TEXT, text.data(), text.size()};
}

// The name of one of several like columns, counted from 0: "hypothesis", "hypothesis.2", ...
inline std::string numbered(const std::string& name, size_t index) {
  return index == 0 ? name : name + "." + std::to_string(index + 1);
}

inline std::string_view text_of(const th_column& column) {
  return {static_cast<const char*>(column.data), column.count};
}

// A view of a record.
class Record {
 public:
  explicit Record(const th_record& record) : record_(record) {}

  std::span<const th_column> columns() const { return {record_.columns, record_.column_count}; }
  bool has(const char* name) const { return th_column_named(&record_, name) != nullptr; }

  TokenSpan integers(const char* name) const {
    const th_column& found = require(name, TH_I32, TH_I32, "integers");
    return {static_cast<const int32_t*>(found.data), found.count};
  }
  std::span<const float> floats(const char* name) const {
    const th_column& found = require(name, TH_F32, TH_F32, "numbers");
    return {static_cast<const float*>(found.data), found.count};
  }
  std::string_view text(const char* name) const {
    return text_of(require(name, TH_U8, TH_TEXT, "text"));
  }

 private:
  const th_column& require(const char* name, th_dtype one, th_dtype other, const char* what) const {
    const th_column* found = th_column_named(&record_, name);
    if (found == nullptr || (found->dtype != one && found->dtype != other)) {
      throw InputError(std::string("the data has no column '") + name + "' of " + what);
    }
    return *found;
  }

  th_record record_;
};

class RecordSource {
 public:
  explicit RecordSource(const th_record_source& source) : source_(source) {}

  void for_each(const std::function<void(Record)>& visit) const {
    auto unwrap = [&](const th_record* record) { visit(Record(*record)); };
    check(source_.for_each(source_.context, callback_of(unwrap), &unwrap));
  }

  // Every TH_TEXT column of every record.
  void for_each_text(const std::function<void(std::string_view)>& visit) const {
    for_each([&](Record record) {
      for (const th_column& column : record.columns()) {
        if (column.dtype == TH_TEXT) visit(text_of(column));
      }
    });
  }

 private:
  th_record_source source_;
};

}  // namespace th
