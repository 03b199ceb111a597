// Python's operators, and Jinja's ways of looking into a value.
#pragma once

#include "jinja/value.hpp"

namespace jinja {

// One of + - * / // % ** and ~.
Value arithmetic(std::string_view symbol, const Value& left, const Value& right);
// One of == != < <= > >=, "in" and "not in".
bool compare(std::string_view symbol, const Value& left, const Value& right);

// owner.name: a method, or else an item.
Value attribute_of(const Value& owner, const Value& name);
// owner[key]: an item, or else a method.
Value item_of(const Value& owner, const Value& key);
// owner[start:stop:step]
Value slice_of(const Value& owner, const Value& start, const Value& stop, const Value& step);

}  // namespace jinja
