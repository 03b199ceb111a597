#pragma once

#include <trainhost/option.h>

#include <list>
#include <vector>

#include "host/support/json.hpp"

namespace trainhost {

// A config value in the form that plugins read.
class Value {
 public:
  explicit Value(const Json& value) : root_(convert(value)) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  const th_value* get() const { return &root_; }
  // A table's item; of the type TH_VALUE_UNSET if there is none.
  const th_value* find(std::string_view key) const;

 private:
  th_value convert(const Json& value);
  th_string keep(std::string text);

  std::list<std::string> texts_;
  std::list<std::vector<th_value>> lists_;
  th_value root_;
};

}  // namespace trainhost
