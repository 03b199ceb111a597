#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

// The parts between separators, without the empty ones.
std::vector<std::string> split(std::string_view text, char separator);

bool is_blank(std::string_view text);

// Whether `name` is made of letters, digits, '_' and '-' only.
bool is_plain_name(std::string_view name);

// With control characters other than line breaks, and bytes that are not UTF-8, written as \xNN.
std::string printable(std::string_view text);

// On one line: line breaks become \n and \r.
std::string one_line(std::string_view text);

// "Did you mean 'x'?" if one of the `known` names is close to `name`, else a list of them.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

// "1,234,567"
std::string with_commas(int64_t number);

// "1.5 GB"
std::string as_bytes(double bytes);

// "2.5 min"
std::string as_duration(double seconds);

}  // namespace trainhost
