#include "tools/make_tests/values.hpp"

#include <algorithm>
#include <cmath>

namespace make_tests {
namespace {

constexpr double kLargestInteger = 1e8;
constexpr int kDeepestList = 3;

bool is_portable_text(const Json& value) {
  const auto is_portable = [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\t'; };
  return value.is_string() && std::ranges::all_of(value.get_ref<const std::string&>(), is_portable);
}

bool is_scalar(const Json& value, Scalar scalar) {
  switch (scalar) {
    case Scalar::kBool:
      return value.is_boolean();
    case Scalar::kInteger:
      return value.is_number_integer() && std::abs(value.get<double>()) <= kLargestInteger;
    case Scalar::kReal:
      return value.is_number_float() || is_scalar(value, Scalar::kInteger);
    default:
      return is_portable_text(value);
  }
}

std::optional<double> number_in(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

}  // namespace

std::optional<Json> as_literal(const Json& value, Type type) {
  if (type.depth == 0) {
    if (!is_scalar(value, type.scalar)) return std::nullopt;
    return std::make_optional<Json>(type.scalar == Scalar::kReal ? Json(value.get<double>())
                                                                 : value);
  }
  if (!value.is_array()) return std::nullopt;
  Json items = Json::array();
  for (const Json& each : value) {
    std::optional<Json> item = as_literal(each, type.item());
    if (!item) return std::nullopt;
    items.push_back(*std::move(item));
  }
  return std::make_optional<Json>(std::move(items));
}

std::optional<Type> commonest_type(std::span<const Json> values) {
  std::optional<Type> commonest;
  int64_t most = 0;
  for (int depth = 0; depth <= kDeepestList; ++depth) {
    for (const Scalar scalar : {Scalar::kInteger, Scalar::kReal, Scalar::kBool, Scalar::kString}) {
      const Type type{scalar, depth};
      const int64_t count = std::ranges::count_if(
          values, [&](const Json& value) { return as_literal(value, type).has_value(); });
      if (count > most) commonest = type;
      most = std::max(most, count);
    }
  }
  return commonest;
}

bool agrees(const Json& actual, const Json& expected) {
  if (expected.is_array()) return actual.is_array() && std::ranges::equal(actual, expected, agrees);
  const std::optional<double> got = number_in(actual);
  const std::optional<double> wanted = number_in(expected);
  if (!got || !wanted) return actual == expected;
  if (!expected.is_number_float()) return *got == *wanted;
  return std::abs(*got - *wanted) <=
         std::max(kAbsoluteTolerance, kRelativeTolerance * std::abs(*wanted));
}

}  // namespace make_tests
