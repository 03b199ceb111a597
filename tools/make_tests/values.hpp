// Plain values: those that Python, C++ and Java can all write as literals. They are held as JSON.
#pragma once

#include <optional>
#include <span>

#include "host/support/json.hpp"

namespace make_tests {

using trainhost::Json;

enum class Scalar { kBool, kInteger, kReal, kChar, kString };

struct Type {
  Scalar scalar = Scalar::kInteger;
  // The number of lists around the scalar.
  int depth = 0;

  Type item() const { return {scalar, depth - 1}; }
  bool is_sequence() const { return depth > 0 || scalar == Scalar::kString; }
  bool operator==(const Type&) const = default;
};

// Two reals agree if they differ by no more than the larger of these.
inline constexpr double kRelativeTolerance = 1e-4;
inline constexpr double kAbsoluteTolerance = 1e-9;

// The value as a literal of that type, if it is one. Text must be ASCII, and integers small enough
// that they are unlikely to come from an overflow or to stand for infinity.
std::optional<Json> as_literal(const Json& value, Type type);

// The type that the most of the values have, or nothing if none is plain.
std::optional<Type> commonest_type(std::span<const Json> values);

// Whether a test that expects one value accepts another. The written tests follow the same rules.
bool agrees(const Json& actual, const Json& expected);

}  // namespace make_tests
