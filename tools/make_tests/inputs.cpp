#include "tools/make_tests/inputs.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <cmath>
#include <map>

#include "common/unicode.hpp"

namespace make_tests {
namespace {

constexpr double kLargestConstant = 1e6;
constexpr size_t kLongestConstant = 100;
// Draws for each input that is asked for, before a small space counts as exhausted.
constexpr size_t kDrawsPerInput = 3;

constexpr std::array<int64_t, 9> kLargest{2, 4, 6, 10, 10, 20, 100, 400, 5000};
constexpr std::array<size_t, 5> kLongest{2, 4, 5, 7, 10};
constexpr std::array<std::string_view, 11> kAlphabets{"ab",
                                                      "abc",
                                                      "abcdefghijklmnopqrstuvwxyz",
                                                      "aeioubcdz  ",
                                                      "aAbBzZ",
                                                      "abzABZ019 ",
                                                      "0123456789",
                                                      "01",
                                                      "()[]{}",
                                                      "abAB1 _-.,!@#",
                                                      "ab_ ,"};

bool is_named_like_a_length(const Parameter& parameter) {
  const std::string name = boost::to_lower_copy(parameter.name);
  const std::string stem = name.substr(0, name.find_first_of("0123456789"));
  return parameter.type == Type{Scalar::kInteger} &&
         (stem == "n" || stem == "m" || stem.ends_with("size") || stem.ends_with("len") ||
          stem.ends_with("length"));
}

// The integers between the bracket at `open` and its closer, or none if anything else is there.
std::vector<int> integers_in(const Tokens& tokens, int open) {
  std::vector<int> integers;
  for (int i = open + 1, close = tokens.closer_of(open); i < close; ++i) {
    if (tokens[i].is_any_of({",", "-"})) continue;
    const std::optional<int> integer = unicode::integer<int>(tokens[i].text);
    if (!integer || *integer > kLargestConstant) return {};
    integers.push_back(tokens[i - 1] == "-" ? -*integer : *integer);
  }
  return integers;
}

bool has_negative(const Json& value) {
  if (value.is_array()) return std::ranges::any_of(value, has_negative);
  return value.is_number() && value.get<double>() < 0;
}

}  // namespace

InputGenerator::InputGenerator(const Function& function, std::vector<Parameter> parameters,
                               uint64_t key)
    : parameters_(std::move(parameters)), random_(key) {
  collect_constants(function);
}

void InputGenerator::collect_constants(const Function& function) {
  const Tokens tokens = function.tokens();
  for (int i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    asks_for_lengths_ |= (token == "len" && tokens[i + 1] == "(") ||
                         (token.is_any_of({"size", "length"}) && tokens[i - 1] == ".");
    if (token.is_any_of({"(", "[", "{"})) {
      if (const std::vector<int> list = integers_in(tokens, i); list.size() > 1) {
        lists_.emplace_back(list);
      }
    } else if (token.kind == Token::kNumber) {
      const double number = std::strtod(std::string(token.text).c_str(), nullptr);
      if (number <= kLargestConstant) numbers_.push_back(number);
    } else if (token.kind == Token::kLiteral && token.text.size() <= kLongestConstant) {
      std::string content(token.text.substr(token.text.find_first_of("'\"") + 1));
      content.resize(std::max<size_t>(content.size(), 1) - 1);
      std::erase_if(content, [](char c) { return c < ' ' || c > '~' || c == '\\'; });
      if (!content.empty()) strings_.push_back(content);
      characters_ += content;
    }
  }
}

void InputGenerator::choose_style(Domain domain) {
  style_ = {domain, pick(kLargest), pick(kLongest)};
  if (random_.chance(0.5)) style_.common_length = length();
  style_.alphabet = pick(kAlphabets);
  if (characters_.empty() || random_.chance(0.5)) return;
  if (random_.chance(0.5)) style_.alphabet.clear();
  style_.alphabet += characters_;
  // A neighbour of a character in the code lies just outside a range such as 'a' to 'z'.
  const int neighbour = pick(characters_) + (random_.chance(0.5) ? 1 : -1);
  style_.alphabet += static_cast<char>(std::clamp<int>(neighbour, ' ', '~'));
}

size_t InputGenerator::length() {
  if (style_.domain != Domain::kOrdinary && random_.chance(0.08)) return 0;
  return 1 + random_.below(style_.longest);
}

int64_t InputGenerator::integer() {
  auto number = static_cast<int64_t>(random_.below(style_.largest + 1));
  if (!numbers_.empty() && random_.chance(0.15)) {
    number = std::llround(pick(numbers_));
    if (random_.chance(0.2)) number *= static_cast<int64_t>(1 + random_.below(5));
    if (random_.chance(0.5)) number += random_.chance(0.5) ? 1 : -1;
  }
  if (style_.domain == Domain::kAny) return random_.chance(0.3) ? -number : number;
  return std::max<int64_t>(number, style_.domain == Domain::kOrdinary ? 1 : 0);
}

std::string InputGenerator::text() {
  if (!strings_.empty() && random_.chance(0.1)) return pick(strings_);
  std::string text;
  for (size_t left = length(); left > 0; --left) {
    if (!strings_.empty() && random_.chance(0.05)) {
      text += pick(strings_);
    } else {
      text += pick(style_.alphabet);
    }
  }
  return text;
}

Json InputGenerator::value(Type type) {
  if (type == Type{Scalar::kInteger, 1} && !lists_.empty() && random_.chance(0.1)) {
    return pick(lists_);
  }
  if (type.depth > 0) {
    Json::array_t items(style_.common_length > 0 ? style_.common_length : length());
    for (Json& item : items) item = value(type.item());
    if (random_.chance(0.2)) std::ranges::sort(items, std::less{});
    return items;
  }
  switch (type.scalar) {
    case Scalar::kBool:
      return random_.chance(0.5);
    case Scalar::kInteger:
      return integer();
    case Scalar::kReal: {
      if (!numbers_.empty() && random_.chance(0.1)) return pick(numbers_);
      const auto whole = static_cast<double>(integer());
      return random_.chance(0.3) ? whole
                                 : (10 * whole + static_cast<double>(random_.below(10))) / 10;
    }
    case Scalar::kChar:
      return std::string(1, pick(style_.alphabet));
    default:
      return text();
  }
}

template <class Sequence>
void InputGenerator::edit_sequence(Sequence& items, const Sequence::value_type& fresh) {
  const auto place = [&] { return static_cast<ptrdiff_t>(random_.below(items.size())); };
  switch (items.empty() ? 0 : random_.below(6)) {
    case 0:
      items.push_back(fresh);
      break;
    case 1:
      items.erase(items.begin() + place());
      break;
    case 2:
      items[place()] = fresh;
      break;
    case 3: {
      const auto repeated = items[place()];
      items.insert(items.begin() + place(), repeated);
      break;
    }
    case 4: {
      const ptrdiff_t first = place();
      std::swap(items[first], items[place()]);
      break;
    }
    default:  // A palindrome.
      for (size_t i = 0; i < items.size() / 2; ++i) items[items.size() - 1 - i] = items[i];
  }
}

void InputGenerator::edit(Json& value, Type type) {
  if (type.depth > 0 && !value.empty() && random_.chance(0.4)) {
    edit(value[random_.below(value.size())], type.item());
  } else if (type.depth > 0) {
    edit_sequence(value.get_ref<Json::array_t&>(), this->value(type.item()));
  } else if (type.scalar == Scalar::kString) {
    edit_sequence(value.get_ref<std::string&>(), pick(style_.alphabet));
  } else if (type.scalar == Scalar::kInteger && random_.chance(0.6)) {
    value = value.get<int64_t>() + (random_.chance(0.5) ? 1 : -1);
  } else {
    value = this->value(type);
  }
}

// In `total(items, n)`, n is most likely the number of items, unless the function counts them
// itself.
void InputGenerator::match_lengths(Json& arguments) {
  const bool is_trusted = style_.domain != Domain::kAny && !asks_for_lengths_;
  if (!is_trusted && random_.chance(0.5)) return;
  std::vector<size_t> lengths;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Json& each = arguments[i];
    if (!parameters_[i].type.is_sequence()) continue;
    lengths.push_back(each.is_array() ? each.size() : each.get_ref<const std::string&>().size());
  }
  for (size_t i = 0, matched = 0; i < parameters_.size() && matched < lengths.size(); ++i) {
    if (is_named_like_a_length(parameters_[i])) arguments[i] = lengths[matched++];
  }
}

Json InputGenerator::arguments(std::span<const Json> parents) {
  Json made = Json::array();
  int edits = 0;
  if (!parents.empty() && random_.chance(0.5)) {
    made = pick(parents);
    edits = 1 + static_cast<int>(random_.below(3));
  } else {
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const Type type = parameters_[i].type;
      const bool repeats = i > 0 && type == parameters_[i - 1].type && random_.chance(0.1);
      made.push_back(repeats ? made[i - 1] : value(type));
    }
    edits = style_.domain == Domain::kOrdinary ? 0 : static_cast<int>(random_.below(2));
  }
  for (; edits > 0; --edits) {
    const size_t i = random_.below(parameters_.size());
    edit(made[i], parameters_[i].type);
  }
  match_lengths(made);
  return made;
}

std::vector<Json> InputGenerator::next(size_t count, Domain domain, std::span<const Json> parents) {
  std::multimap<size_t, Json> by_size;
  for (size_t draw = 0; draw < kDrawsPerInput * count && by_size.size() < count; ++draw) {
    choose_style(domain);
    Json made = arguments(parents);
    bool is_allowed = true;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const bool may_be_negative = domain == Domain::kAny && !parameters_[i].is_unsigned;
      is_allowed &= may_be_negative || !has_negative(made[i]);
    }
    if (!is_allowed) continue;
    const auto [text, is_new] = given_.insert(made.dump());
    if (is_new) by_size.emplace(text->size(), std::move(made));
  }
  std::vector<Json> inputs;
  for (auto& [size, input] : by_size) inputs.push_back(std::move(input));
  return inputs;
}

}  // namespace make_tests
