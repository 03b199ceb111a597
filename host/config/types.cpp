#include "host/config/types.hpp"

#include "host/plugins/values.hpp"

namespace trainhost {

Knots Knots::from_checked(const Json& value) {
  Knots knots;
  knots.value_ = value;
  return knots;
}

double Knots::at(int64_t step) const { return th_knots_at(Value(value_).get(), step); }

bool Knots::is_ever_positive() const {
  if (!value_.is_array()) return value_ > 0;
  return std::ranges::any_of(value_, [](const Json& knot) { return knot[1] > 0; });
}

bool Knots::returns_to_zero() const {
  return value_.is_array() &&
         std::ranges::any_of(value_, [](const Json& knot) { return knot[0] > 0 && knot[1] == 0; });
}

SplitSource SplitSource::from_checked(const Json& value) {
  if (value.is_number()) return {.cut = value};
  SplitSource source{.is_by_language = value.is_object()};
  const Json by_language = source.is_by_language ? value : Json{{"", value}};
  for (const auto& [language, patterns] : by_language.items()) {
    source.files.emplace_back(language, patterns.is_array() ? patterns : Json::array({patterns}));
  }
  return source;
}

}  // namespace trainhost
