// Random arguments for a function, biased towards the constants in its code.
#pragma once

#include <set>
#include <trainhost/random.hpp>

#include "tools/make_tests/signature.hpp"

namespace make_tests {

// Translations differ most on unusual inputs, so the search tries the ordinary ones first.
enum class Domain {
  // Positive numbers, sequences that are not empty, and lengths that match their sequences.
  kOrdinary,
  // Also zero and empty sequences.
  kBoundary,
  // Also negative numbers and wrong lengths.
  kAny
};

class InputGenerator {
 public:
  InputGenerator(const Function& function, std::vector<Parameter> parameters, uint64_t key);

  // Up to `count` lists of arguments that it has not given before, shortest first. If there are
  // `parents`, half are small edits of those.
  std::vector<Json> next(size_t count, Domain domain, std::span<const Json> parents = {});

 private:
  // What the values of one input have in common, so that they are often equal or close.
  struct Style {
    Domain domain = Domain::kOrdinary;
    int64_t largest = 0;
    size_t longest = 0;
    // The length of every list, or 0 if they differ.
    size_t common_length = 0;
    std::string alphabet{};
  };

  void collect_constants(const Function& function);
  void choose_style(Domain domain);
  template <class Items>
  const auto& pick(const Items& items) {
    return items[random_.below(items.size())];
  }

  size_t length();
  int64_t integer();
  std::string text();
  Json value(Type type);
  void edit(Json& value, Type type);
  template <class Sequence>
  void edit_sequence(Sequence& items, const Sequence::value_type& fresh);
  Json arguments(std::span<const Json> parents);
  void match_lengths(Json& arguments);

  std::vector<Parameter> parameters_;
  th::Random random_;
  Style style_;
  std::vector<double> numbers_;
  std::vector<std::string> strings_;
  // Lists of integers that the code spells out.
  std::vector<Json> lists_;
  // The characters of `strings_`.
  std::string characters_;
  bool asks_for_lengths_ = false;
  std::set<std::string> given_;
};

}  // namespace make_tests
