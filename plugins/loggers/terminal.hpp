// Formatting and printing for the console logger.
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

// Replaces control characters other than the tab, and bytes that are not UTF-8, with escapes.
std::string escaped(std::string_view text);

// "950", "12.3k", "4.56M".
std::string short_count(double count);
// "0:07", "12:34", "5:06:07".
std::string clock_time(double seconds);

// A label, a bar filled to `share`, and details, in fewer than `columns` columns. If they do not
// fit, the bar is dropped first, and then the details from the right. Label and details are ASCII.
std::string progress_line(std::string_view label, double share, std::vector<std::string> details,
                          size_t columns);

}  // namespace loggers
