// Writing to stderr for a person to read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace loggers {

// Whether stderr is a terminal that can redraw a line.
bool can_redraw();
size_t terminal_columns();

// One write, so that other processes' lines do not cut in. A closed terminal is no error.
void print(std::string_view text);

// With control characters but the tab, and bytes that are not UTF-8, written as escapes.
std::string escaped(std::string_view text);

// "950", "12.3k", "4.56M".
std::string short_count(double count);
// "0:07", "12:34", "5:06:07".
std::string clock_time(double seconds);

// A label, a bar filled to `share`, and details, in fewer than `columns` columns. Where room is
// short the bar goes first, then the details from the last. Label and details are ASCII.
std::string progress_line(std::string_view label, double share, std::vector<std::string> details,
                          size_t columns);

}  // namespace loggers
