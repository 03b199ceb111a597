// The types of config values that C++ does not have already.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/support/json.hpp"
#include "host/support/text.hpp"

namespace trainhost {

// An enum of the config has a function `choices`, which spells its values in order:
// "joint|per_task".
template <class Enum>
std::string name_of(Enum value) {
  return split(choices(value), '|').at(static_cast<size_t>(value));
}

template <class Enum>
std::optional<Enum> parse_choice(const Json& name) {
  const std::vector<std::string> names = split(choices(Enum{}), '|');
  for (size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

// A number that may follow a piecewise linear schedule: [[step, value], ...].
class Knots {
 public:
  Knots(double constant = 0) : value_(constant) {}
  static Knots from_checked(const Json& value);

  double at(int64_t step) const;
  bool is_ever_positive() const;
  // Whether it has a knot of 0 at step 1 or later.
  bool returns_to_zero() const;

 private:
  Json value_;
};

// The [data] tables that a task reads, by name, each with its weight if the config gives weights.
using Blend = std::map<std::string, std::optional<Knots>>;

using LanguagePair = std::pair<std::string, std::string>;

// Where one split of a dataset comes from: files of its own, or the end of the training files.
struct SplitSource {
  // Paths and globs, by language. Unless `is_by_language`, there is one entry, under "".
  std::vector<std::pair<std::string, std::vector<std::string>>> files{};
  bool is_by_language = false;
  // What to cut off the training files: a fraction below 1, or a number of records.
  double cut = 0;

  static SplitSource from_checked(const Json& value);

  bool is_set() const { return is_cut() || !files.empty(); }
  bool is_cut() const { return cut > 0; }
  bool cuts_records() const { return cut >= 1; }
};

}  // namespace trainhost
